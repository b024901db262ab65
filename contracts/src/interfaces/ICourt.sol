// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Terms} from "./IEscrow.sol";
import {IPayer} from "./IPayer.sol";

// These four messages are signed with `bytes32 jobId` in front, which the court supplies. The first three come with
// money: the message's EIP-712 hash is the nonce of a `ReceiveWithAuthorization` that is valid after 0 and before
// `expiry + 1`, so one signature pays and agrees.

/// The buyer vouches that its tests can be passed and are not rigged.
struct Bond {
    /// The buyer, or the owner of the prepaid balance that is.
    address from;
    uint128 amount;
    uint64 expiry;
}

/// Anyone says that a job's deciding verdict is false.
struct Challenge {
    address challenger;
    /// A digest of why, or zero.
    bytes32 grounds;
    uint64 expiry;
}

/// The provider says that the verifier ignores this work, or has failed it falsely with attempts left.
struct Hold {
    uint32 round;
    /// SHA-256 of the work, so that it cannot be improved afterwards.
    bytes32 submission;
    uint64 expiry;
}

/// The arbiter's decision. It is signed with `bytes wrappedKey` behind.
struct Ruling {
    /// Whether the provider gets, or keeps, the price.
    bool pays;
    /// Who is proven to have falsified. Failing is no fault.
    Party fault;
    /// SHA-256 of the arbiter's findings.
    bytes32 findings;
}

enum Party {
    Nobody,
    Provider,
    Verifier,
    Buyer
}

/// What is disputed.
enum Subject {
    Pass,
    Fail,
    Hold
}

enum Stage {
    None,
    Open,
    Ruled,
    Expired
}

/// Where a ruling sent money, beside a price that waited in the escrow.
struct Awards {
    /// From the provider's lock to the buyer.
    uint128 clawedBack;
    /// From whoever was at fault. It is the sum of the next three.
    uint128 slashed;
    uint128 damages;
    uint128 reward;
    uint128 toReserve;
    /// From the reserve to the wronged party.
    uint128 repaid;
    /// The challenger's bond, if it went to the accused and the arbiter.
    uint128 forfeited;
}

/// A job has at most one.
struct Case {
    Stage stage;
    Subject subject;
    /// Once it has ended: whether the provider has the price, and who was at fault.
    bool pays;
    Party fault;
    /// The last second for a ruling.
    uint64 until;
    address challenger;
    uint128 bond;
    /// The block of its newest event.
    uint64 blockNumber;
    /// The challenge's grounds, or the hold's submission.
    bytes32 grounds;
    Awards awards;
}

/// The rules of disputes. It holds bonds, tells the escrow where a disputed price goes, and seizes stake from the
/// vault. Anyone may send any call. Signatures are in the escrow's EIP-712 domain.
interface ICourt is IPayer {
    event Bonded(bytes32 indexed jobId, address from, uint256 amount);
    event Unbonded(bytes32 indexed jobId, uint256 amount);
    /// It carries the terms, so that an arbiter needs nothing but the chain to learn of a case.
    event Opened(
        bytes32 indexed jobId,
        address indexed arbiter,
        Terms terms,
        Subject subject,
        address challenger,
        uint256 bond,
        bytes32 grounds,
        uint64 until
    );
    event Ruled(bytes32 indexed jobId, Ruling ruling, bytes wrappedKey, bytes[] signatures, Awards awards);
    event Expired(bytes32 indexed jobId);

    /// The terms name no dispute contract, or another.
    error WrongCourt(address named);
    error WrongStage(bytes32 jobId, Stage stage);
    /// The job has no verdict that can be challenged, or its window is over.
    error NotChallengeable(bytes32 jobId);
    error InvalidBond(string field);
    error AlreadyBonded(bytes32 jobId);
    error NoBond(bytes32 jobId);
    error RulingTooLate(uint64 until);
    /// A provider who is at fault is not paid.
    error ContradictoryRuling();
    error TooFewSignatures(uint256 needed, uint256 given);
    error TooManySignatures(uint256 members, uint256 given);

    /// Once for a job, until it is decided.
    function bond(Terms calldata terms, Bond calldata message, bytes calldata authorization) external;

    /// Returns the buyer's bond when the job has ended and cannot be challenged.
    function unbond(Terms calldata terms) external;

    /// Within the window of a pass or of the last fail. It takes `bondFor(terms)` from the challenger.
    function challenge(Terms calldata terms, Challenge calldata message, bytes calldata authorization)
        external;

    /// While the job is accepted and its work is not overdue. It takes `bondFor(terms)` from the provider.
    function hold(Terms calldata terms, Hold calldata message, bytes calldata authorization) external;

    /// `signatures` has an entry for each member of the panel, empty if it did not sign. The verifier's never counts.
    /// Where a ruling pays for work that had no pass, `wrappedKey` is the key to it, encrypted to the buyer.
    ///
    /// The price goes where the ruling says, out of the provider's lock if it was paid. Whoever is at fault loses all
    /// that no other job has locked, or the buyer its bond. That first repays the wronged party; half of the rest
    /// rewards the challenger, and half feeds the reserve. A challenge that changes nothing and finds no fault
    /// forfeits its bond: half to the accused, half to the members who signed.
    ///
    /// A provider is slashed only for a job that locked stake, and a verifier only for one in which a verdict of its
    /// own has counted. A buyer's fees are repaid up to the panel's least bond.
    function rule(
        Terms calldata terms,
        Ruling calldata ruling,
        bytes calldata wrappedKey,
        bytes[] calldata signatures
    ) external;

    /// Ends a case whose time for a ruling is over. The verdict stands, a hold refunds, and bonds return.
    function expire(Terms calldata terms) external;

    /// A tenth of the price, or the panel's least bond if that is more.
    function bondFor(Terms calldata terms) external view returns (uint256);

    function caseOf(bytes32 id) external view returns (Case memory);

    /// The buyer's bond that the court now holds. `from` stays set after it has gone.
    function bondOf(bytes32 id) external view returns (address from, uint96 amount);
}
