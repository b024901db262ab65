// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Administered} from "./Administered.sol";
import {DepositAddresses} from "./DepositAddresses.sol";
import {Deposits} from "./Deposits.sol";
import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";
import {
    Acceptance,
    Fees,
    IEscrow,
    Job,
    Payouts,
    State,
    Terms,
    Transfer,
    Verdict
} from "./interfaces/IEscrow.sol";
import {IPrepaid} from "./interfaces/IPrepaid.sol";
import {IVault} from "./interfaces/IVault.sol";
import {AMOUNT_MAX, CASE_TIME_MAX, DISPUTABLE_TIME_MAX} from "./Limits.sol";
import {Messages} from "./Messages.sol";
import {Payer} from "./Payer.sol";
import {Prepaid} from "./Prepaid.sol";
import {Record, Records} from "./Records.sol";
import {Shares} from "./Shares.sol";
import {Signatures} from "./Signatures.sol";
import {Tally} from "./Tallies.sol";
import {Vault} from "./Vault.sol";
import {WideTerms, wide} from "./Wide.sol";

/// The escrow. It has no upgrade, and its administrator can only refuse new jobs; `IEscrow` documents it.
contract Escrow is IEscrow, Administered, Payer {
    /// Leaves room in `Job.until` to add a grading time and a window.
    uint256 private constant DEADLINE_MAX = 2 ** 39;
    uint256 private constant WINDOW_MAX = 365 days;
    bytes32 private constant BY_TIME = 0;

    address public immutable TREASURY;
    address public immutable JUDGES;
    address public immutable RESERVE;
    /// Fixed at deployment: were it to follow the chain's id, a fork would rename and so freeze every job.
    bytes32 public immutable DOMAIN_SEPARATOR;
    /// The first and second contracts that the escrow creates, so their addresses follow from the escrow's.
    /// Zero for a token without EIP-3009.
    IPrepaid public immutable PREPAID;
    IVault public immutable VAULT;

    mapping(bytes32 id => Record) private records;
    mapping(bytes32 id => address) private payees;
    mapping(address verifier => Tally) private accrued;

    constructor(IAuthorizedToken token, address treasury, address judges, address reserve, address admin)
        Administered(admin)
        Payer(token)
    {
        require(address(token).code.length != 0, InvalidToken(address(token)));
        TREASURY = treasury;
        JUDGES = judges;
        RESERVE = reserve;
        require(_canSpend(treasury), InvalidPayee(treasury));
        require(_canSpend(judges), InvalidPayee(judges));
        require(_canSpend(reserve), InvalidPayee(reserve));
        bytes32 salt = keccak256(abi.encode(token, treasury, judges, reserve));
        DOMAIN_SEPARATOR = Messages.domain(block.chainid, address(this), salt);
        // Both need EIP-3009. Tempo's tokens lack it, and its gas would not stretch to their code either.
        (bool signs,) = address(token).staticcall(abi.encodeCall(token.authorizationState, (address(0), 0)));
        if (signs) {
            PREPAID = new Prepaid(token, DOMAIN_SEPARATOR);
            VAULT = new Vault(token, DOMAIN_SEPARATOR, msg.sender);
        }
    }

    function fund(Terms calldata terms, bytes calldata authorization) external {
        bytes32 id = jobId(terms);
        uint256 deposit = _admit(id, wide(terms));
        records[id] = Records.vacant(0, 0);
        emit Funded(id);
        _take(terms.buyer, deposit, wide(terms).deadline, id, authorization);
    }

    function fundAndAccept(
        Terms calldata terms,
        bytes calldata authorization,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external {
        bytes32 id = jobId(terms);
        uint256 deposit = _admit(id, wide(terms));
        _accept(id, wide(terms), Records.vacant(0, 0), acceptance, signature);
        _take(terms.buyer, deposit, wide(terms).deadline, id, authorization);
    }

    function fundFromAddress(
        Terms calldata terms,
        Transfer calldata payment,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external {
        bytes32 id = jobId(terms);
        uint256 deposit = _admit(id, wide(terms));
        if (acceptance.provider == address(0)) {
            records[id] = Records.vacant(0, 0);
            emit Funded(id);
        } else {
            _accept(id, wide(terms), Records.vacant(0, 0), acceptance, signature);
        }
        if (payment.from != address(0)) DepositAddresses.submit(TOKEN, id, payment);
        _sweep(id, terms.buyer, deposit);
    }

    function recover(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        if (records[id].isIn(State.Unfunded) && _now() < terms.deadline) {
            _requireSigned(terms.buyer, Messages.cancellation(id, 0), signature);
        }
        _sweep(id, terms.buyer, 0);
    }

    function accept(Terms calldata terms, Acceptance calldata acceptance, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Funded);
        require(_now() < terms.deadline, DeadlinePassed(terms.deadline));
        if (terms.stake != 0) require(terms.disputes == gate.rules, IVault.WrongRules(gate.rules));
        _accept(id, wide(terms), record, acceptance, signature);
    }

    function cancel(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Funded);
        bytes32 message = Messages.cancellation(id, record.round());
        _requireBuyer(id, terms.buyer, message, signature);
        _conclude(id, wide(terms), record, false, message);
    }

    function abandon(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Accepted);
        require(!record.isCommitted(), AwaitsVerdict(id));
        bytes32 message = Messages.abandonment(id, record.round());
        _requireSigned(record.provider(), message, signature);
        _release(id, wide(terms), record, message);
    }

    function lapse(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Accepted);
        _requireAfter(record.until() + terms.gradingTime);
        _release(id, wide(terms), record, BY_TIME);
    }

    function approve(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Accepted);
        bytes32 message = Messages.approval(id, record.provider(), record.round());
        _requireBuyer(id, terms.buyer, message, signature);
        _conclude(id, wide(terms), record, true, message);
    }

    function commit(Terms calldata terms, bytes32 lot, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Accepted);
        require(!record.isCommitted(), AwaitsVerdict(id));
        uint64 gradingEnd = uint64(record.until()) + terms.gradingTime;
        require(_now() <= gradingEnd, VerdictTooLate(gradingEnd));
        bytes32 message = Messages.commitment(id, record.round(), record.attemptsUsed() + 1, lot);
        _requireSigned(terms.verifier, message, signature);
        records[id] = record.committed();
        emit Committed(id, lot);
    }

    function settle(
        Terms calldata terms,
        Verdict calldata verdict,
        bytes calldata wrappedKey,
        bytes calldata signature
    ) external {
        bytes32 id = jobId(terms);
        _settle(id, wide(terms), verdict, wrappedKey, signature);
    }

    function suspend(Terms calldata terms, uint64 until, bytes32 message) external {
        require(msg.sender == terms.disputes, NotTheCourt(msg.sender));
        require(until <= _now() + CASE_TIME_MAX, InvalidTerms("arbiter"));
        bytes32 id = jobId(terms);
        Record record = records[id];
        if (!record.isIn(State.Accepted)) _loadEither(id, State.Passed, State.Failed);
        require(_now() <= record.until(), DeadlinePassed(record.until()));
        records[id] = record.challenged(until);
        emit Challenged(id, message);
    }

    function resolve(Terms calldata terms, bool pays, bytes32 message) external {
        require(msg.sender == terms.disputes, NotTheCourt(msg.sender));
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Challenged);
        require(_now() <= record.until(), DeadlinePassed(record.until()));
        _conclude(id, wide(terms), record, pays, message);
    }

    function followRules(address rules) external {
        require(msg.sender == address(VAULT), IVault.NotAllowed(msg.sender));
        gate.rules = rules;
    }

    function finalize(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        Record record = records[id];
        if (!record.isIn(State.Challenged)) _loadEither(id, State.Passed, State.Failed);
        _requireAfter(record.until());
        _conclude(id, wide(terms), record, record.isIn(State.Passed) || record.hadPassed(), BY_TIME);
    }

    function refund(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        Record record = _loadEither(id, State.Funded, State.Accepted);
        _requireAfter(terms.deadline + terms.gradingTime);
        _conclude(id, wide(terms), record, false, BY_TIME);
    }

    function collect(address verifier) external {
        Fees memory due = fees(verifier);
        accrued[verifier].empty();
        emit Collected(verifier, due);
        _pay(verifier, due.verifier);
        _pay(TREASURY, due.treasury);
        _pay(JUDGES, due.judges);
        _pay(RESERVE, due.reserve);
    }

    function revocableUntil(bytes32 id) external view returns (uint64) {
        return records[id].isRevocable() ? records[id].until() : 0;
    }

    function payee(Terms calldata terms) external view returns (address) {
        bytes32 id = jobId(terms);
        return records[id].provider() == address(0) ? address(0) : _payee(id, wide(terms), records[id]);
    }

    function fees(address verifier) public view returns (Fees memory) {
        return accrued[verifier].unpack();
    }

    function payouts(Terms calldata terms) external view returns (Payouts memory) {
        Record record = _loadEither(jobId(terms), State.Paid, State.Refunded);
        uint256 paid = record.state() == State.Paid ? terms.price : 0;
        (uint256 treasury, uint256 judges, uint256 reserve) = Shares.roundedDown(paid);
        return Payouts({
            provider: paid - treasury - judges - reserve,
            treasury: treasury,
            judges: judges,
            reserve: reserve,
            verifier: terms.verifierFee * record.attemptsUsed(),
            buyer: _unspent(wide(terms), record, paid)
        });
    }

    function job(bytes32 id) external view returns (Job memory) {
        Record record = records[id];
        return Job({
            state: record.state(),
            attemptsUsed: record.attemptsUsed(),
            round: record.round(),
            provider: record.provider(),
            until: record.until()
        });
    }

    function depositAddress(bytes32 id) external view returns (address) {
        return DepositAddresses.addressOf(TOKEN, id);
    }

    function jobId(Terms calldata terms) public view returns (bytes32) {
        return _digest(Messages.hash(terms));
    }

    /// Here and in `_accept`, checks stand apart, without `require`, since it, `&&` and `||` cost every job a jump more.
    function _admit(bytes32 id, WideTerms calldata terms) private view returns (uint256 deposit) {
        _load(id, State.Unfunded);
        unchecked {
            // Less one, zero is the greatest number, so one comparison checks both ends.
            if (terms.price - 1 >= AMOUNT_MAX) revert InvalidTerms("price");
            if (terms.verifierFee > AMOUNT_MAX) revert InvalidTerms("verifierFee");
            if (terms.attempts - 1 >= type(uint8).max) revert InvalidTerms("attempts");
            if (!_canSpend(terms.verifier)) revert InvalidTerms("verifier");
            if (terms.payee != address(0)) {
                require(terms.provider != address(0) && _canSpend(terms.payee), InvalidTerms("payee"));
            }
            if (terms.deadline > DEADLINE_MAX) revert InvalidTerms("deadline");
            if (terms.workTime > type(uint32).max) revert InvalidTerms("workTime");
            if (terms.gradingTime - 1 >= type(uint32).max) revert InvalidTerms("gradingTime");
            if (terms.window > WINDOW_MAX) revert InvalidTerms("window");
            if (uint160(terms.arbiter) | uint160(terms.disputes) | terms.stake != 0) _admitDisputes(terms);
            if (_now() >= terms.deadline) revert DeadlinePassed(SafeCast.toUint64(terms.deadline));
            deposit = terms.price + terms.verifierFee * terms.attempts;
        }
        _requireWithinLimits(deposit);
    }

    /// Empties the job's deposit address, keeps `needed`, and sends the rest to the buyer.
    function _sweep(bytes32 id, address buyer, uint256 needed) private {
        // No signature has shown that this buyer exists.
        if (!_canSpend(buyer)) revert InvalidTerms("buyer");
        uint256 held = Deposits.held(TOKEN);
        DepositAddresses.sweep(TOKEN, id);
        unchecked {
            uint256 received = Deposits.held(TOKEN) - held;
            if (received < needed || received == 0) revert DepositShort(needed, received);
            if (received == needed) return;
            emit Returned(id, received - needed);
            _pay(buyer, received - needed);
        }
    }

    function _admitDisputes(WideTerms calldata terms) private view {
        if (terms.arbiter == address(0)) revert InvalidTerms("arbiter");
        if (terms.stake > AMOUNT_MAX) revert InvalidTerms("stake");
        if (terms.window == 0) revert InvalidTerms("window");
        unchecked {
            uint256 end = terms.deadline + terms.gradingTime + terms.window;
            if (end > _now() + DISPUTABLE_TIME_MAX) revert InvalidTerms("window");
        }
        if (terms.disputes == address(0)) revert InvalidTerms("disputes");
        if (terms.disputes != gate.rules) revert InvalidTerms("disputes");
    }

    function _accept(
        bytes32 id,
        WideTerms calldata terms,
        Record record,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) private {
        (address provider, address chosen) = (acceptance.provider, acceptance.payee);
        (address named, address namedPayee) = (terms.provider, terms.payee);
        if (provider != named) require(named == address(0), WrongProvider(named, provider));
        if (namedPayee != address(0)) require(chosen == namedPayee, InvalidPayee(chosen));
        if (!_canSpend(chosen)) revert InvalidPayee(chosen);
        if (acceptance.round != record.round()) revert WrongRound(record.round(), acceptance.round);
        if (_now() > acceptance.expiry) revert AcceptanceExpired(acceptance.expiry);
        bytes32 message = Messages.hash(id, acceptance);
        _requireSigned(provider, message, signature);

        uint256 due = terms.deadline;
        if (terms.workTime != 0) due = Math.min(due, _now() + terms.workTime);
        bool storesPayee = chosen != provider && namedPayee == address(0);
        if (storesPayee) payees[id] = chosen;
        records[id] = record.withState(State.Accepted).heldBy(provider, storesPayee).withUntil(due);
        emit Accepted(id, message);
        if (terms.stake != 0) _lock(id, terms, provider, chosen, due);
    }

    /// The lock lasts for the longest that the window could, so that settling need not touch it.
    function _lock(bytes32 id, WideTerms calldata terms, address provider, address staker, uint256 due)
        private
    {
        unchecked {
            uint256 until = due + terms.gradingTime + terms.window;
            VAULT.cover(staker, terms.arbiter, provider, id, terms.stake, until);
        }
    }

    function _settle(
        bytes32 id,
        WideTerms calldata terms,
        Verdict calldata verdict,
        bytes calldata wrappedKey,
        bytes calldata signature
    ) private {
        Record record = _count(id, terms, verdict);
        bytes32 message = Messages.hash(id, record.provider(), verdict, wrappedKey);
        _requireSigned(terms.verifier, message, signature);

        bool passed = verdict.passed;
        if (passed) {
            if (wrappedKey.length != 0) emit KeyDelivered(id, wrappedKey);
        } else if (record.attemptsUsed() < terms.attempts) {
            records[id] = record;
            emit FailedWithAttemptsLeft(id, message);
            _accrue(terms.verifier, terms.verifierFee, 0);
            return;
        }
        if (terms.window != 0) {
            unchecked {
                record = record.withUntil(_now() + terms.window);
            }
            if (!passed || terms.stake < terms.price) {
                records[id] = record.withState(passed ? State.Passed : State.Failed);
                if (passed) emit Passed(id, message);
                else emit Failed(id, message);
                _accrue(terms.verifier, terms.verifierFee, 0);
                return;
            }
            record = record.revocable();
        }
        _end(id, terms, record, passed, terms.verifierFee, message);
    }

    /// Checks that `verdict` is the next one, of this round and in time. Returns the record with it counted.
    function _count(bytes32 id, WideTerms calldata terms, Verdict calldata verdict)
        private
        view
        returns (Record)
    {
        Record record = _load(id, State.Accepted);
        unchecked {
            uint8 attempt = record.attemptsUsed() + 1;
            uint64 due = record.until();
            uint256 gradingEnd = due + terms.gradingTime;
            if (verdict.round != record.round()) revert WrongRound(record.round(), verdict.round);
            if (verdict.attempt != attempt) revert WrongAttempt(attempt, verdict.attempt);
            if (verdict.submittedAt > due) revert SubmittedTooLate(verdict.submittedAt, due);
            if (_now() > gradingEnd) revert VerdictTooLate(SafeCast.toUint64(gradingEnd));
            return record.withVerdictOn(attempt);
        }
    }

    /// Takes the job from its provider. The new round voids everything that was signed for the old one.
    function _release(bytes32 id, WideTerms calldata terms, Record record, bytes32 message) private {
        if (terms.provider != address(0)) return _conclude(id, terms, record, false, message);
        records[id] = Records.vacant(record.attemptsUsed(), record.round() + 1);
        emit Reopened(id, message);
        _unlock(id, terms, record);
    }

    /// Ends a job by anything but a verdict, after which nothing can be challenged.
    function _conclude(bytes32 id, WideTerms calldata terms, Record record, bool pays, bytes32 message)
        private
    {
        _end(id, terms, record, pays, 0, message);
        _unlock(id, terms, record);
    }

    function _unlock(bytes32 id, WideTerms calldata terms, Record record) private {
        if (terms.stake != 0 && record.provider() != address(0)) {
            VAULT.unlock(_payee(id, terms, record), terms.arbiter, id);
        }
    }

    function _payee(bytes32 id, WideTerms calldata terms, Record record) private view returns (address) {
        if (record.payeeStored()) return payees[id];
        if (terms.payee != address(0)) return terms.payee;
        return record.provider();
    }

    /// The only way out of a job. `fee` is for the verdict that ends it, if one does.
    function _end(
        bytes32 id,
        WideTerms calldata terms,
        Record record,
        bool pays,
        uint256 fee,
        bytes32 message
    ) private {
        uint256 paid = 0;
        if (pays) {
            paid = terms.price;
            records[id] = record.withState(State.Paid);
            emit Paid(id, message);
        } else {
            records[id] = record.withState(State.Refunded);
            emit Refunded(id, message);
        }
        uint256 earned = _accrue(terms.verifier, fee, paid);
        _pay(_payee(id, terms, record), earned);
        if (!pays || record.attemptsUsed() != terms.attempts) {
            _pay(terms.buyer, _unspent(terms, record, paid));
        }
    }

    /// Sets aside a verifier's fee and the shares of a price. Returns the rest of the price, so no unit is lost.
    function _accrue(address verifier, uint256 fee, uint256 paid) private returns (uint256) {
        if (fee | paid == 0) return 0;
        (uint256 treasury, uint256 judges, uint256 reserve) = Shares.roundedDown(paid);
        accrued[verifier].add(fee, treasury, judges, reserve);
        unchecked {
            return paid - treasury - judges - reserve;
        }
    }

    function _unspent(WideTerms calldata terms, Record record, uint256 paid) private pure returns (uint256) {
        unchecked {
            return terms.price - paid + terms.verifierFee * (terms.attempts - record.attemptsUsed());
        }
    }

    function _load(bytes32 id, State state) private view returns (Record record) {
        record = records[id];
        if (!record.isIn(state)) revert WrongState(id, record.state());
    }

    function _loadEither(bytes32 id, State one, State other) private view returns (Record record) {
        record = records[id];
        if (!record.isIn(one) && !record.isIn(other)) revert WrongState(id, record.state());
    }

    function _requireSigned(address signer, bytes32 message, bytes calldata signature) private view {
        bytes32 digest = _digest(message);
        if (Signatures.isByKey(signer, digest, signature)) return;
        require(Signatures.isByAccount(signer, msg.sender, digest, signature), NotSignedBy(signer));
    }

    function _requireBuyer(bytes32 id, address buyer, bytes32 message, bytes calldata signature)
        private
        view
    {
        bytes32 digest = _digest(message);
        require(
            Signatures.agrees(buyer, msg.sender, digest, signature)
                || PREPAID.agreesForBuyer(id, buyer, msg.sender, digest, signature),
            NotSignedBy(buyer)
        );
    }

    function _digest(bytes32 message) private view returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, message);
    }

    function _requireAfter(uint64 until) private view {
        require(_now() > until, TooEarly(until));
    }

    /// Every job asks twice, and `||` would cost a jump for each comparison.
    function _canSpend(address account) private view returns (bool) {
        return SafeCast.toUint(account == address(0)) | SafeCast.toUint(account == address(this))
                | SafeCast.toUint(account == address(TOKEN)) == 0;
    }

    function _now() private view returns (uint256) {
        return block.timestamp;
    }
}
