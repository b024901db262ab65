// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Escrow} from "./Escrow.sol";
import {IArbiters, Panel} from "./interfaces/IArbiters.sol";
import {
    Awards,
    Bond,
    Case,
    Challenge,
    Hold,
    ICourt,
    Party,
    Ruling,
    Stage,
    Subject
} from "./interfaces/ICourt.sol";
import {IEscrow, Job, State, Terms} from "./interfaces/IEscrow.sol";
import {IPrepaid} from "./interfaces/IPrepaid.sol";
import {IReserve} from "./interfaces/IReserve.sol";
import {IVault} from "./interfaces/IVault.sol";
import {AMOUNT_MAX} from "./Limits.sol";
import {Payer} from "./Payer.sol";
import {Signatures} from "./Signatures.sol";
import {StakeMessages} from "./StakeMessages.sol";

/// The rules of disputes for one escrow. It has no administrator. `ICourt` documents it.
contract Court is ICourt, Payer {
    using SafeCast for uint256;

    struct BuyersBond {
        address from;
        uint96 amount;
    }

    Escrow public immutable ESCROW;
    IArbiters public immutable ARBITERS;
    IVault private immutable VAULT;
    IPrepaid private immutable PREPAID;
    address private immutable RESERVE;
    bytes32 private immutable DOMAIN_SEPARATOR;

    mapping(bytes32 id => Case) private cases;
    mapping(bytes32 id => BuyersBond) public bondOf;

    constructor(Escrow escrow, IArbiters arbiters) Payer(escrow.TOKEN()) {
        (ESCROW, ARBITERS) = (escrow, arbiters);
        (VAULT, PREPAID, RESERVE) = (escrow.VAULT(), escrow.PREPAID(), escrow.RESERVE());
        DOMAIN_SEPARATOR = escrow.DOMAIN_SEPARATOR();
    }

    function bond(Terms calldata terms, Bond calldata message, bytes calldata authorization) external {
        (bytes32 id, Job memory job) = _load(terms);
        (address from, uint256 amount) = (message.from, message.amount);
        require(job.state == State.Funded || job.state == State.Accepted, IEscrow.WrongState(id, job.state));
        require(from == terms.buyer || PREPAID.purseOf(from) == terms.buyer, InvalidBond("from"));
        require(amount != 0 && amount <= AMOUNT_MAX, InvalidBond("amount"));
        require(bondOf[id].from == address(0), AlreadyBonded(id));

        bondOf[id] = BuyersBond({from: from, amount: amount.toUint96()});
        emit Bonded(id, from, amount);
        _takeBond(from, amount, message.expiry, StakeMessages.hash(id, message), authorization);
    }

    function unbond(Terms calldata terms) external {
        (bytes32 id, Job memory job) = _load(terms);
        require(bondOf[id].amount != 0, NoBond(id));
        require(job.state == State.Paid || job.state == State.Refunded, IEscrow.WrongState(id, job.state));
        _requireStage(id, Stage.None);
        uint64 windowEnd = ESCROW.revocableUntil(id);
        require(_now() > windowEnd, IEscrow.TooEarly(windowEnd));
        _returnBuyersBond(id);
    }

    function challenge(Terms calldata terms, Challenge calldata message, bytes calldata authorization)
        external
    {
        (bytes32 id, Job memory job) = _load(terms);
        _requireStage(id, Stage.None);
        bool waits = job.state == State.Passed || job.state == State.Failed;
        require(_now() <= (waits ? job.until : ESCROW.revocableUntil(id)), NotChallengeable(id));

        Subject subject = job.state == State.Failed ? Subject.Fail : Subject.Pass;
        bytes32 hash = StakeMessages.hash(id, message);
        Case storage opened = _open(id, terms, job, subject, message.challenger, message.grounds);
        if (waits) ESCROW.suspend(terms, opened.until, hash);
        _takeBond(message.challenger, opened.bond, message.expiry, hash, authorization);
    }

    function hold(Terms calldata terms, Hold calldata message, bytes calldata authorization) external {
        (bytes32 id, Job memory job) = _load(terms);
        require(job.state == State.Accepted, IEscrow.WrongState(id, job.state));
        require(message.round == job.round, IEscrow.WrongRound(job.round, message.round));

        bytes32 hash = StakeMessages.hash(id, message);
        Case storage opened = _open(id, terms, job, Subject.Hold, job.provider, message.submission);
        ESCROW.suspend(terms, opened.until, hash);
        _takeBond(job.provider, opened.bond, message.expiry, hash, authorization);
    }

    function rule(
        Terms calldata terms,
        Ruling calldata ruling,
        bytes calldata wrappedKey,
        bytes[] calldata signatures
    ) external {
        (bytes32 id, Job memory job) = _load(terms);
        Case storage open = _requireStage(id, Stage.Open);
        require(_now() <= open.until, RulingTooLate(open.until));
        require(!ruling.pays || ruling.fault != Party.Provider, ContradictoryRuling());
        bytes32 hash = StakeMessages.hash(id, ruling, wrappedKey);
        Panel memory panel = ARBITERS.panel(terms.arbiter);
        address[] memory signers = _signers(panel, terms.verifier, _digest(hash), signatures);
        _close(open, Stage.Ruled, ruling.pays, ruling.fault);

        address payee = ESCROW.payee(terms);
        uint256 unrecovered = _movePrice(id, terms, job, payee, hash);
        // Without the cap, a forger would get its whole slash back as the fees of a job that it made up.
        uint256 fees = Math.min(terms.verifierFee * job.attemptsUsed, panel.bondMin);
        _punish(id, terms, job, payee, unrecovered + fees);
        if (_isUpheld(open)) _pay(open.challenger, open.bond);
        else _forfeit(open, open.subject == Subject.Pass ? payee : terms.verifier, signers);
        _returnBuyersBond(id);
        emit Ruled(id, ruling, wrappedKey, signatures, open.awards);
    }

    function expire(Terms calldata terms) external {
        (bytes32 id, Job memory job) = _load(terms);
        Case storage open = _requireStage(id, Stage.Open);
        require(_now() > open.until, IEscrow.TooEarly(open.until));
        _close(open, Stage.Expired, open.subject == Subject.Pass, Party.Nobody);
        emit Expired(id);

        // The escrow does not wait for the court, so somebody may have done this already.
        if (job.state == State.Challenged) ESCROW.finalize(terms);
        _pay(open.challenger, open.bond);
        _returnBuyersBond(id);
    }

    function bondFor(Terms calldata terms) external view returns (uint256) {
        return _bondFor(terms, ARBITERS.panel(terms.arbiter));
    }

    function caseOf(bytes32 id) external view returns (Case memory) {
        return cases[id];
    }

    function _open(
        bytes32 id,
        Terms calldata terms,
        Job memory job,
        Subject subject,
        address challenger,
        bytes32 grounds
    ) private returns (Case storage opened) {
        Panel memory panel = ARBITERS.panel(terms.arbiter);
        opened = cases[id];
        (opened.stage, opened.subject, opened.challenger) = (Stage.Open, subject, challenger);
        (opened.until, opened.blockNumber) = ((_now() + panel.rulingTime).toUint64(), block.number.toUint64());
        (opened.bond, opened.grounds) = (_bondFor(terms, panel).toUint128(), grounds);
        emit Opened(id, terms.arbiter, terms, subject, challenger, opened.bond, grounds, opened.until);
        if (terms.stake != 0) VAULT.extend(ESCROW.payee(terms), terms.arbiter, id, opened.until);
        if (job.attemptsUsed != 0) VAULT.detain(terms.verifier, terms.arbiter, opened.until);
    }

    function _close(Case storage open, Stage stage, bool pays, Party fault) private {
        (open.stage, open.pays, open.fault, open.blockNumber) = (stage, pays, fault, block.number.toUint64());
    }

    /// Sends the price where the ruling says, and ends the job's lock. Returns what the buyer did not get back.
    function _movePrice(bytes32 id, Terms calldata terms, Job memory job, address payee, bytes32 ruling)
        private
        returns (uint256)
    {
        Case storage ruled = cases[id];
        if (job.state == State.Challenged) {
            ESCROW.resolve(terms, ruled.pays, ruling);
        } else if (ruled.pays) {
            VAULT.unlock(payee, terms.arbiter, id);
        } else {
            uint256 taken = VAULT.clawBack(payee, terms.arbiter, id, terms.price);
            ruled.awards.clawedBack = taken.toUint128();
            VAULT.award(terms.buyer, taken);
            return terms.price - taken;
        }
        return 0;
    }

    /// The waterfall: the wronged party, then the challenger, then the reserve.
    function _punish(bytes32 id, Terms calldata terms, Job memory job, address payee, uint256 buyersLoss)
        private
    {
        Case storage ruled = cases[id];
        Party fault = ruled.fault;
        if (fault == Party.Nobody) return;
        // A provider who is paid has lost nothing, and a buyer who pays has got what its fees were for.
        (address wronged, uint256 loss) =
            fault == Party.Buyer ? (payee, uint256(terms.price)) : (terms.buyer, buyersLoss);
        if (ruled.pays) loss = 0;

        uint256 slashed = _slash(id, terms, job, fault, payee);
        uint256 damages = Math.min(loss, slashed);
        uint256 reward = _isUpheld(ruled) ? (slashed - damages) / 2 : 0;
        uint256 rest = slashed - damages - reward;
        Awards storage awards = ruled.awards;
        (awards.slashed, awards.damages) = (slashed.toUint128(), damages.toUint128());
        (awards.reward, awards.toReserve) = (reward.toUint128(), rest.toUint128());
        _award(fault, wronged, damages);
        _award(fault, ruled.challenger, reward);
        _award(fault, RESERVE, rest);

        if (damages < loss && job.state == State.Paid) {
            uint256 putIn = ESCROW.payouts(terms).reserve + rest;
            awards.repaid = IReserve(RESERVE).repay(id, wronged, loss - damages, putIn).toUint128();
        }
    }

    /// Anyone can write any address into terms. Only a verdict shows that the verifier took the job on, and only a
    /// lock that the payee agreed to answer for this provider.
    function _slash(bytes32 id, Terms calldata terms, Job memory job, Party fault, address payee)
        private
        returns (uint256 slashed)
    {
        if (fault == Party.Verifier) {
            return job.attemptsUsed == 0 ? 0 : VAULT.slash(terms.verifier, terms.arbiter, id);
        }
        if (fault == Party.Provider) return terms.stake == 0 ? 0 : VAULT.slash(payee, terms.arbiter, id);
        (slashed, bondOf[id].amount) = (bondOf[id].amount, 0);
    }

    /// A buyer's bond is here; all other stake is in the vault.
    function _award(Party fault, address to, uint256 amount) private {
        if (fault == Party.Buyer) _pay(to, amount);
        else if (amount != 0) VAULT.award(to, amount);
    }

    function _forfeit(Case storage ruled, address accused, address[] memory signers) private {
        ruled.awards.forfeited = ruled.bond;
        uint256 shareRoundedDown = ruled.bond / (2 * signers.length);
        for (uint256 i = 0; i < signers.length; i++) {
            _pay(signers[i], shareRoundedDown);
        }
        _pay(accused, ruled.bond - shareRoundedDown * signers.length);
    }

    function _returnBuyersBond(bytes32 id) private {
        BuyersBond storage held = bondOf[id];
        uint256 amount = held.amount;
        if (amount == 0) return;
        held.amount = 0;
        emit Unbonded(id, amount);
        _pay(held.from, amount);
    }

    function _takeBond(address from, uint256 amount, uint64 expiry, bytes32 message, bytes calldata signature)
        private
    {
        require(_now() <= expiry, IPrepaid.MessageExpired(expiry));
        _take(from, amount, uint256(expiry) + 1, _digest(message), signature);
    }

    /// A provider whose hold shows its own fault has not been proved right.
    function _isUpheld(Case storage ruled) private view returns (bool) {
        if (ruled.subject == Subject.Hold && ruled.fault == Party.Provider) return false;
        return ruled.fault != Party.Nobody || ruled.pays != (ruled.subject == Subject.Pass);
    }

    /// Every signature is checked, also one that does not count, since `Ruled` hands them all on as proof.
    function _signers(Panel memory panel, address verifier, bytes32 digest, bytes[] calldata signatures)
        private
        view
        returns (address[] memory signers)
    {
        address[] memory members = panel.members;
        require(signatures.length <= members.length, TooManySignatures(members.length, signatures.length));
        uint256 count = 0;
        for (uint256 i = 0; i < signatures.length; i++) {
            address member = members[i];
            if (signatures[i].length == 0) continue;
            require(Signatures.agrees(member, msg.sender, digest, signatures[i]), IEscrow.NotSignedBy(member));
            if (member != verifier) members[count++] = member;
        }
        require(count >= panel.threshold, TooFewSignatures(panel.threshold, count));
        signers = new address[](count);
        for (uint256 i = 0; i < count; i++) {
            signers[i] = members[i];
        }
    }

    function _load(Terms calldata terms) private view returns (bytes32 id, Job memory job) {
        require(terms.disputes == address(this), WrongCourt(terms.disputes));
        id = ESCROW.jobId(terms);
        job = ESCROW.job(id);
    }

    function _requireStage(bytes32 id, Stage stage) private view returns (Case storage found) {
        found = cases[id];
        require(found.stage == stage, WrongStage(id, found.stage));
    }

    function _bondFor(Terms calldata terms, Panel memory panel) private pure returns (uint256) {
        return Math.max(terms.price / 10, panel.bondMin);
    }

    function _digest(bytes32 message) private view returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, message);
    }

    function _now() private view returns (uint256) {
        return block.timestamp;
    }
}
