// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Terms} from "./IEscrow.sol";
import {IPayer} from "./IPayer.sol";

struct Judge {
    uint64 stake;
    /// How likely it is to be drawn, from 50 to 150. Zero for one that was never admitted, or was dismissed.
    uint8 weight;
    /// When its stake can leave. Zero unless it has resigned.
    uint40 leavesAt;
    /// Whose model it asks, as a short text.
    bytes16 vendor;
}

/// A judge as it stood when a hearing was convened.
struct Lot {
    address judge;
    uint8 weight;
    /// A hash of the vendor's name.
    bytes11 vendor;
}

enum Vote {
    None,
    Valid,
    Invalid,
    /// The judge could not tell. It earns nothing and loses nothing.
    Abstain
}

/// A seat's number is its method.
struct Seat {
    address judge;
    Vote vote;
    /// From 0 to 100.
    uint8 confidence;
}

struct Hearing {
    /// The block whose hash draws the panel. Zero until it is convened.
    uint64 drawBlock;
    /// When the last seat voted.
    uint40 decidedAt;
    /// Empty until the draw.
    Seat[3] seats;
}

struct Trial {
    /// The first, and that of the appeal.
    Hearing[2] hearings;
    address appellant;
    uint64 bond;
    bool concluded;
}

/// What a trial waits for.
enum Step {
    /// The job has no open case before this tribunal, and no trial to wind up.
    Nothing,
    Convene,
    /// Its block has not come yet.
    Wait,
    Draw,
    Votes,
    Appeal,
    Conclude
}

/// An arbiter whose one member is this contract, for jobs that models decide. It draws three staked judges for a case,
/// and three others for one appeal. Only then does it rule, so a slash that is overturned has never happened.
///
/// All that it holds beyond stakes and bonds is the judges' pool. Its keeper admits, weighs and dismisses judges, and
/// can take no money. All that it pays is a credit, for `withdraw`. Judges send their own calls; anyone may send the others.
///
/// A case must last five periods. The first votes are due three before its end, and the appeal's one before.
interface ITribunal is IPayer {
    event JudgeChanged(address indexed judge, Judge standing);
    /// `roll` has each judge that can be drawn, with its weight and vendor as they are now.
    event Convened(bytes32 indexed jobId, uint8 hearing, uint256 drawBlock, Lot[] roll);
    event Drawn(bytes32 indexed jobId, uint8 hearing, bytes32 seed, address[3] judges);
    event Voted(bytes32 indexed jobId, address indexed judge, Vote vote, uint8 confidence);
    event Appealed(bytes32 indexed jobId, address appellant);
    event Concluded(bytes32 indexed jobId, Vote finding, bool slashes);

    error WrongStep(Step step);
    /// Too few vendors have a judge that is staked, and neither a party nor on the first panel.
    error NoPanel();
    error NotSeated(address judge);
    error CannotAppeal(address caller);
    error InvalidJudge(string field);

    /// Once, by the deployer. It hears only the cases of this registered arbiter.
    function serve(address court, address arbiter) external;

    /// By the keeper. It also changes a judge's weight, and a weight of zero dismisses it.
    function admit(address account, bytes16 vendor, uint8 weight) external;

    /// With the judge's `ReceiveWithAuthorization` to this contract, valid after 0. It takes a resignation back.
    function stake(uint64 amount, uint64 validBefore, bytes32 nonce, bytes calldata authorization) external;

    /// The judge is drawn no more. Called again once every case that could have it is over, it frees the stake.
    function resign() external;

    /// Fixes who can be drawn, and names a block that is still to come. It is done again if that block's hash lapses.
    function convene(Terms calldata terms) external;

    /// Three judges of three vendors, by weight. No vote counts before it.
    function draw(Terms calldata terms) external;

    function vote(Terms calldata terms, Vote choice, uint8 confidence) external;

    /// Once, by the side that lost, within a period. It pays the case's bond as `stake` is paid, and loses it to the pool
    /// if the second panel agrees with the first. The nonce is the Keccak-256 of `appeal` and the job's id.
    function appeal(Terms calldata terms, uint64 validBefore, bytes calldata authorization) external;

    /// Rules by the last panel with a majority, and pays the judges who voted. The provider is slashed only if every
    /// panel finds its pass invalid, the last by two votes with a confidence of 80 or more. A judge loses a tenth of its
    /// stake for not voting, or for such a vote that the appeal overturns. With no majority, the case is left to expire.
    function conclude(Terms calldata terms) external;

    /// With the number of the hearing that is under way.
    function next(Terms calldata terms) external view returns (Step step, uint8 hearing);

    function trial(bytes32 jobId) external view returns (Trial memory);

    function judge(address account) external view returns (Judge memory);

    function roster() external view returns (address[] memory);

    function pool() external view returns (uint256);
}
