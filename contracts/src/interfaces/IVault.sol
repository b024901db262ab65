// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IPayer} from "./IPayer.sol";

// In each of these messages, `nonce` must be greater than the owner's last and at most 2^32 times the Unix time, and
// `expiry` is the last second at which the message works.

/// Adds to a pot. Its EIP-712 hash is the nonce of the owner's payment, so one signature pays and agrees.
struct Staking {
    address owner;
    address arbiter;
    uint128 amount;
    uint64 nonce;
    uint64 expiry;
}

/// Asks for `amount` back, in place of any earlier request. Zero withdraws the request.
struct Unstaking {
    address owner;
    address arbiter;
    uint128 amount;
    uint64 nonce;
    uint64 expiry;
}

/// Sets the three fields of that name in `Pot`.
struct Pledging {
    address owner;
    address arbiter;
    uint128 floor;
    uint8 allowance;
    uint32 notice;
    uint64 nonce;
    uint64 expiry;
}

/// Lets a provider's key lock the owner's stake, or stops it from locking more.
struct Enrolment {
    address owner;
    address provider;
    bool enrolled;
    uint64 nonce;
    uint64 expiry;
}

/// One owner's stake under one arbiter.
struct Pot {
    /// All of it, whether locked, leaving or free.
    uint256 balance;
    /// Held for jobs.
    uint256 locked;
    /// What jobs cannot lock, so that it is there to be slashed however many are open.
    uint256 floor;
    /// Asked back. It backs no new job, and can still be slashed.
    uint256 leaving;
    /// After this second it can leave. Zero if nothing is leaving.
    uint64 leavesAfter;
    /// How long a request to leave waits at least. It covers a verifier's jobs, which lock nothing.
    uint32 notice;
    /// How many jobs may hold a lock at once.
    uint8 allowance;
    /// How many do.
    uint8 open;
}

struct Lock {
    /// How the job's id begins.
    bytes19 job;
    uint256 amount;
    /// The last second at which it holds.
    uint64 until;
    bool challenged;
}

/// Keeps stake. It decides nothing: the escrow locks, and the rules seize.
///
/// Stake is put under one arbiter, and the rules touch it for that arbiter's jobs alone. If one pot served several
/// arbiters, its owner could empty it through one of its own. A job locks the pot of its payee.
///
/// The escrow's administrator can name other rules, which could seize everything. They take effect after 100 days,
/// and all stake can leave within 90.
interface IVault is IPayer {
    event Staked(address indexed owner, address indexed arbiter, uint256 amount);
    event Pledged(
        address indexed owner, address indexed arbiter, uint256 floor, uint8 allowance, uint32 notice
    );
    event Enrolled(address indexed owner, address indexed provider, bool enrolled);
    event Leaving(address indexed owner, address indexed arbiter, uint256 amount, uint64 leavesAfter);
    event Left(address indexed owner, address indexed arbiter, uint256 amount);
    event ClawedBack(address indexed owner, address indexed arbiter, bytes32 indexed jobId, uint256 amount);
    event Slashed(address indexed owner, address indexed arbiter, bytes32 indexed jobId, uint256 amount);
    /// Zero withdraws the proposal.
    event RulesProposed(address indexed rules, uint64 from);
    event RulesAdopted(address indexed rules);

    error NotAllowed(address caller);
    /// From the escrow's `accept`: the job would lock stake, and the rules have changed since its funding.
    error WrongRules(address inForce);
    error NoRules();
    /// The named field holds a value that no pot can have.
    error InvalidStake(string field);
    error NotEnrolled(address owner, address provider);
    error NotEnoughStake(uint256 needed, uint256 free);
    error AllowanceUsed(uint8 allowance);
    /// Floor and allowance cannot fall while a job holds a lock, nor the notice while there is stake. Nor can
    /// the floor while there is stake and either a notice or a case on one of the owner's verdicts.
    error PledgeInUse(string field);
    error NothingToLeave();
    error NothingToRelease();

    /// `authorization` signs the token's `ReceiveWithAuthorization`, valid after 0 and before `expiry + 1`.
    /// A new pot has an allowance of 10.
    function stake(Staking calldata message, bytes calldata authorization) external;

    function pledge(Pledging calldata message, bytes calldata signature) external;

    function enrol(Enrolment calldata message, bytes calldata signature) external;

    /// The amount waits for the notice, for the jobs that now hold a lock, and for cases on the owner's verdicts.
    /// With none of them, it leaves at once.
    function unstake(Unstaking calldata message, bytes calldata signature) external;

    /// Pays the owner what has finished waiting. Anyone may call it.
    function depart(address owner, address arbiter) external;

    /// Ends the locks of jobs that were paid at once and whose windows are over. Anyone may call it. Without it, a
    /// lock ends by itself at the latest time at which that window could have ended.
    function release(address owner, address arbiter, bytes32[] calldata ids) external;

    /// For the escrow: locks stake for a job that is accepted.
    function cover(
        address owner,
        address arbiter,
        address provider,
        bytes32 id,
        uint256 amount,
        uint256 until
    ) external;

    /// For the escrow or the rules, when nothing more can be claimed from a job. It never reverts for the escrow.
    function unlock(address owner, address arbiter, bytes32 id) external;

    /// For the rules: makes a job's lock hold until `until`, and keeps `release` from ending it.
    function extend(address owner, address arbiter, bytes32 id, uint256 until) external;

    /// For the rules: keeps all of a verifier's pot from leaving until `until`.
    function detain(address owner, address arbiter, uint256 until) external;

    /// For the rules: ends a job's lock and seizes up to `amount` of it.
    function clawBack(address owner, address arbiter, bytes32 id, uint256 amount)
        external
        returns (uint256 taken);

    /// For the rules: seizes all that no job has locked.
    function slash(address owner, address arbiter, bytes32 id) external returns (uint256 taken);

    /// For the rules: pays out of what they have seized.
    function award(address to, uint256 amount) external;

    /// Names the first rules, at once. Only the account that deployed the escrow can, and nothing is staked before.
    function found(address first) external;

    /// For the administrator.
    function proposeRules(address next) external;

    /// Puts proposed rules in force once the delay is over. Anyone may call it. The old rules finish their jobs.
    function adoptRules() external;

    function rules() external view returns (address);

    function proposal() external view returns (address next, uint64 from);

    /// Whether `caller` is the rules in force, or the ones before while their jobs may last.
    function mayRule(address caller) external view returns (bool);

    function administrator() external view returns (address);

    function pot(address owner, address arbiter) external view returns (Pot memory);

    function locks(address owner, address arbiter) external view returns (Lock[] memory);

    function enrolled(address owner, address provider) external view returns (bool);

    function lastNonce(address owner) external view returns (uint64);
}
