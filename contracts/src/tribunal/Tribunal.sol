// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Court} from "../Court.sol";
import {Escrow} from "../Escrow.sol";
import {Panel} from "../interfaces/IArbiters.sol";
import {IAuthorizedToken} from "../interfaces/IAuthorizedToken.sol";
import {Case, Party, Ruling, Stage, Subject} from "../interfaces/ICourt.sol";
import {Terms} from "../interfaces/IEscrow.sol";
import {Hearing, Judge, Lot, Seat, Step, Trial, Vote} from "../interfaces/ITribunal.sol";
import {IVault} from "../interfaces/IVault.sol";
import {Lots} from "./Lots.sol";
import {Roster} from "./Roster.sol";

/// `ITribunal` documents it.
contract Tribunal is Roster, IERC1271 {
    bytes32 private constant RULING =
        keccak256("Ruling(bytes32 jobId,bool pays,uint8 fault,bytes32 findings,bytes wrappedKey)");
    uint8 private constant CONFIDENT = 80;

    uint256 public immutable PERIOD;
    /// What a vote earns, while the pool has six times as much.
    uint256 public immutable SEAT_FEE;

    address private deployer = msg.sender;
    Court public court;
    /// Anyone can register a panel with this member. Judges watch only this one.
    address public arbiter;
    mapping(bytes32 id => Trial) private trials;
    mapping(bytes32 id => Lot[]) private rolls;
    /// They stay, so that a receipt's ruling can be checked later.
    mapping(bytes32 digest => bool) private rulings;

    constructor(IAuthorizedToken token, address keeper, uint256 stakeMin, uint256 seatFee, uint256 period)
        Roster(token, keeper, stakeMin)
    {
        (SEAT_FEE, PERIOD) = (seatFee, period);
    }

    function serve(address chosen, address panel) external {
        require(msg.sender == deployer, IVault.NotAllowed(msg.sender));
        Panel memory found = Court(chosen).ARBITERS().panel(panel);
        bool isOurs = found.members.length == 1 && found.members[0] == address(this);
        require(isOurs && found.rulingTime >= 5 * PERIOD, InvalidJudge("arbiter"));
        (court, arbiter, deployer) = (Court(chosen), panel, address(0));
    }

    function convene(Terms calldata terms) external {
        (bytes32 id, uint8 number) = _require(terms, Step.Convene);
        Seat[3] storage first = trials[id].hearings[0].seats;
        address[8] memory barred = [
            terms.buyer,
            terms.verifier,
            _escrow().job(id).provider,
            _escrow().payee(terms),
            court.caseOf(id).challenger,
            first[0].judge,
            first[1].judge,
            first[2].judge
        ];
        Lot[] storage roll = rolls[id];
        delete rolls[id];
        uint256 count = admitted.length;
        for (uint256 i = 0; i < count; i++) {
            Judge storage held = judges[admitted[i]];
            bool canSit = held.stake >= STAKE_MIN && held.leavesAt == 0;
            for (uint256 j = 0; j < barred.length; j++) {
                canSit = canSit && barred[j] != admitted[i];
            }
            bytes11 vendor = bytes11(keccak256(abi.encode(held.vendor)));
            if (canSit) roll.push(Lot({judge: admitted[i], weight: held.weight, vendor: vendor}));
        }
        require(Lots.hasThreeVendors(roll), NoPanel());
        trials[id].hearings[number].drawBlock = SafeCast.toUint64(block.number + 1);
        emit Convened(id, number, block.number + 1, roll);
    }

    function draw(Terms calldata terms) external {
        (bytes32 id, uint8 number) = _require(terms, Step.Draw);
        Hearing storage hearing = trials[id].hearings[number];
        bytes32 seed = keccak256(abi.encode(blockhash(hearing.drawBlock), id, number));
        address[3] memory drawn = Lots.draw(rolls[id], seed);
        for (uint256 seat = 0; seat < 3; seat++) {
            hearing.seats[seat].judge = drawn[seat];
        }
        emit Drawn(id, number, seed, drawn);
    }

    function vote(Terms calldata terms, Vote choice, uint8 confidence) external {
        (bytes32 id, uint8 number) = _require(terms, Step.Votes);
        require(choice != Vote.None && confidence <= 100, InvalidJudge("vote"));
        Hearing storage hearing = trials[id].hearings[number];
        (bool isSeated, bool isLast) = (false, true);
        for (uint256 i = 0; i < 3; i++) {
            Seat storage seat = hearing.seats[i];
            if (seat.vote != Vote.None) continue;
            if (seat.judge == msg.sender) {
                (seat.vote, seat.confidence, isSeated) = (choice, confidence, true);
            } else {
                isLast = false;
            }
        }
        require(isSeated, NotSeated(msg.sender));
        if (isLast) hearing.decidedAt = SafeCast.toUint40(_now());
        emit Voted(id, msg.sender, choice, confidence);
    }

    function appeal(Terms calldata terms, uint64 validBefore, bytes calldata authorization) external {
        (bytes32 id,) = _require(terms, Step.Appeal);
        Case memory found = court.caseOf(id);
        (Vote finding,) = _majority(trials[id].hearings[0]);
        bool isProvider = msg.sender == _escrow().job(id).provider || msg.sender == _escrow().payee(terms);
        bool isAgainst = msg.sender == terms.buyer || msg.sender == found.challenger;
        require(finding == Vote.Invalid ? isProvider : isAgainst && !isProvider, CannotAppeal(msg.sender));
        (trials[id].appellant, trials[id].bond) = (msg.sender, SafeCast.toUint64(found.bond));
        committed += found.bond;
        emit Appealed(id, msg.sender);
        // A buyer's funding has used the job's id itself.
        _take(msg.sender, found.bond, validBefore, keccak256(abi.encodePacked("appeal", id)), authorization);
    }

    function conclude(Terms calldata terms) external {
        (bytes32 id,) = _require(terms, Step.Conclude);
        Trial storage held = trials[id];
        held.concluded = true;
        (Vote first, bool isSure) = _majority(held.hearings[0]);
        (Vote second, bool isSureAgain) = _majority(held.hearings[1]);
        if (second == first) committed -= held.bond;
        else _release(held.appellant, held.bond);
        Vote finding = second == Vote.None ? first : second;
        if (held.appellant != address(0)) isSure = isSureAgain;

        Case memory found = court.caseOf(id);
        bool rules = finding != Vote.None && found.stage == Stage.Open && _now() <= found.until;
        // A provider whom only the appeal's panel finds against has had no appeal.
        bool slashes =
            rules && isSure && first == Vote.Invalid && finding == first && found.subject == Subject.Pass;
        emit Concluded(id, finding, slashes);
        if (rules) _rule(id, terms, finding == Vote.Valid, slashes && terms.stake != 0);
        uint256 fee = Math.min(SEAT_FEE, pool() / 6);
        _reckon(held.hearings[0], fee, finding == first ? Vote.None : first);
        _reckon(held.hearings[1], fee, Vote.None);
    }

    function isValidSignature(bytes32 digest, bytes calldata) external view returns (bytes4) {
        return rulings[digest] ? IERC1271.isValidSignature.selector : bytes4(0);
    }

    function trial(bytes32 jobId) external view returns (Trial memory) {
        return trials[jobId];
    }

    function next(Terms calldata terms) public view returns (Step, uint8 number) {
        bytes32 id = _escrow().jobId(terms);
        (Case memory found, Trial storage held) = (court.caseOf(id), trials[id]);
        if (held.concluded || found.stage == Stage.None || terms.arbiter != arbiter) {
            return (Step.Nothing, 0);
        }
        number = held.appellant == address(0) ? 0 : 1;
        Hearing storage hearing = held.hearings[number];
        uint256 votesEnd = found.until - (number == 0 ? 3 : 1) * PERIOD;
        if (hearing.seats[0].judge == address(0)) {
            // A judge who is drawn has half a period at least.
            if (_now() > votesEnd - PERIOD / 2) {
                return (number == 0 ? Step.Nothing : Step.Conclude, number);
            }
            if (block.number <= hearing.drawBlock) return (Step.Wait, number);
            return
                (
                    hearing.drawBlock == 0 || blockhash(hearing.drawBlock) == 0 ? Step.Convene : Step.Draw,
                    number
                );
        }
        if (hearing.decidedAt == 0 && _now() <= votesEnd) return (Step.Votes, number);
        (Vote finding,) = _majority(hearing);
        uint256 appealEnd = (hearing.decidedAt == 0 ? votesEnd : hearing.decidedAt) + PERIOD;
        bool mayAppeal = number == 0 && finding != Vote.None && _now() <= appealEnd;
        return (mayAppeal ? Step.Appeal : Step.Conclude, number);
    }

    function _rule(bytes32 id, Terms calldata terms, bool pays, bool slashes) private {
        Party fault = slashes ? Party.Provider : Party.Nobody;
        Ruling memory ruling = Ruling({pays: pays, fault: fault, findings: sha256(abi.encode(trials[id]))});
        bytes32 message = keccak256(abi.encode(RULING, id, ruling, keccak256("")));
        rulings[MessageHashUtils.toTypedDataHash(_escrow().DOMAIN_SEPARATOR(), message)] = true;
        // The court takes an empty signature for none.
        bytes[] memory signatures = new bytes[](1);
        signatures[0] = hex"01";
        court.rule(terms, ruling, "", signatures);
    }

    /// Pays or fines each seat. `overturned` is the finding that the appeal undid, if it did.
    function _reckon(Hearing storage hearing, uint256 fee, Vote overturned) private {
        for (uint256 i = 0; i < 3; i++) {
            Seat storage seat = hearing.seats[i];
            if (seat.vote == Vote.None || (seat.vote == overturned && seat.confidence >= CONFIDENT)) {
                uint64 fine = judges[seat.judge].stake / 10;
                judges[seat.judge].stake -= fine;
                committed -= fine;
            } else if (seat.vote != Vote.Abstain) {
                committed += fee;
                _release(seat.judge, fee);
            }
        }
    }

    /// With whether two of its votes are confident.
    function _majority(Hearing storage hearing) private view returns (Vote, bool) {
        (uint256[4] memory votes, uint256[4] memory confident) =
            ([uint256(0), 0, 0, 0], [uint256(0), 0, 0, 0]);
        for (uint256 i = 0; i < 3; i++) {
            Seat storage seat = hearing.seats[i];
            votes[uint256(seat.vote)]++;
            if (seat.confidence >= CONFIDENT) confident[uint256(seat.vote)]++;
        }
        Vote most = votes[uint256(Vote.Valid)] >= 2 ? Vote.Valid : Vote.Invalid;
        return votes[uint256(most)] >= 2 ? (most, confident[uint256(most)] >= 2) : (Vote.None, false);
    }

    function _require(Terms calldata terms, Step wanted) private view returns (bytes32, uint8) {
        (Step step, uint8 number) = next(terms);
        require(step == wanted, WrongStep(step));
        return (_escrow().jobId(terms), number);
    }

    function _escrow() private view returns (Escrow) {
        return court.ESCROW();
    }
}
