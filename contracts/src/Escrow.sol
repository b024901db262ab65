// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";
import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";
import {Acceptance, Fees, IEscrow, Job, Payouts, State, Terms, Verdict} from "./interfaces/IEscrow.sol";
import {Messages} from "./Messages.sol";
import {Record, Records} from "./Records.sol";
import {Tallies, Tally} from "./Tallies.sol";

/// The escrow. It has no owner and no upgrade; `IEscrow` documents it.
contract Escrow is IEscrow {
    using SafeERC20 for IAuthorizedToken;

    uint256 private constant TREASURY_PER_MILLE = 25;
    uint256 private constant JUDGES_PER_MILLE = 3;
    uint256 private constant RESERVE_PER_MILLE = 2;
    /// A billion USDC. With `DEADLINE_MAX`, it keeps the unchecked arithmetic below far from overflow.
    uint256 private constant AMOUNT_MAX = 1e15;
    /// Leaves room in `Job.until` to add a grading time and a window.
    uint256 private constant DEADLINE_MAX = 2 ** 39;
    uint256 private constant WINDOW_MAX = 365 days;
    bytes32 private constant BY_TIME = 0;
    /// Several times what a USDC transfer needs.
    uint256 private constant PAYOUT_GAS_MIN = 250_000;

    IAuthorizedToken public immutable TOKEN;
    address public immutable TREASURY;
    address public immutable JUDGES;
    address public immutable RESERVE;
    /// Fixed at deployment: were it to follow the chain's id, a fork would rename and so freeze every job.
    bytes32 public immutable DOMAIN_SEPARATOR;

    mapping(bytes32 id => Record) private records;
    mapping(bytes32 id => address) private payees;
    mapping(address verifier => Tally) private accrued;
    mapping(address account => uint256) public owed;

    constructor(IAuthorizedToken token, address treasury, address judges, address reserve) {
        require(address(token).code.length != 0, InvalidToken(address(token)));
        TOKEN = token;
        TREASURY = treasury;
        JUDGES = judges;
        RESERVE = reserve;
        require(_canSpend(treasury), InvalidPayee(treasury));
        require(_canSpend(judges), InvalidPayee(judges));
        require(_canSpend(reserve), InvalidPayee(reserve));
        bytes32 salt = keccak256(abi.encode(token, treasury, judges, reserve));
        DOMAIN_SEPARATOR = Messages.domain(block.chainid, address(this), salt);
    }

    function fund(Terms calldata terms, bytes calldata authorization) external {
        bytes32 id = jobId(terms);
        _admit(id, terms);
        records[id] = Records.vacant(0, 0);
        emit Funded(id);
        _takeDeposit(id, terms, authorization);
    }

    function fundAndAccept(
        Terms calldata terms,
        bytes calldata authorization,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external {
        bytes32 id = jobId(terms);
        _admit(id, terms);
        _accept(id, terms, Records.vacant(0, 0), acceptance, signature);
        _takeDeposit(id, terms, authorization);
    }

    function accept(Terms calldata terms, Acceptance calldata acceptance, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Funded);
        require(_now() < terms.deadline, DeadlinePassed(terms.deadline));
        _accept(id, terms, record, acceptance, signature);
    }

    function cancel(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Funded);
        bytes32 message = Messages.cancellation(id, record.round());
        _requireSigned(terms.buyer, message, signature);
        _end(id, terms, record, false, 0, message);
    }

    function abandon(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Accepted);
        bytes32 message = Messages.abandonment(id, record.round());
        _requireSigned(record.provider(), message, signature);
        _release(id, terms, record, message);
    }

    function lapse(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Accepted);
        _requireAfter(record.until() + terms.gradingTime);
        _release(id, terms, record, BY_TIME);
    }

    function approve(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Record record = _load(id, State.Accepted);
        bytes32 message = Messages.approval(id, record.provider(), record.round());
        _requireSigned(terms.buyer, message, signature);
        _end(id, terms, record, true, 0, message);
    }

    function settle(
        Terms calldata terms,
        Verdict calldata verdict,
        bytes calldata wrappedKey,
        bytes calldata signature
    ) external {
        bytes32 id = jobId(terms);
        Record record = _count(id, terms, verdict);
        bytes32 message = Messages.hash(id, record.provider(), verdict, wrappedKey);
        _requireSigned(terms.verifier, message, signature);

        bool passed = verdict.passed;
        if (passed && wrappedKey.length != 0) emit KeyDelivered(id, wrappedKey);
        if (!passed && record.attemptsUsed() < terms.attempts) {
            records[id] = record;
            emit FailedWithAttemptsLeft(id, message);
        } else if (terms.window == 0) {
            return _end(id, terms, record, passed, terms.verifierFee, message);
        } else {
            records[id] =
                record.withState(passed ? State.Passed : State.Failed).withUntil(_now() + terms.window);
            if (passed) emit Passed(id, message);
            else emit Failed(id, message);
        }
        _accrue(terms.verifier, terms.verifierFee, 0);
    }

    function finalize(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        Record record = _loadEither(id, State.Passed, State.Failed);
        _requireAfter(record.until());
        _end(id, terms, record, record.state() == State.Passed, 0, BY_TIME);
    }

    function refund(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        Record record = _loadEither(id, State.Funded, State.Accepted);
        _requireAfter(terms.deadline + terms.gradingTime);
        _end(id, terms, record, false, 0, BY_TIME);
    }

    function collect(address verifier) external {
        Fees memory due = fees(verifier);
        accrued[verifier] = Tallies.EMPTIED;
        emit Collected(verifier, due);
        _pay(verifier, due.verifier);
        _pay(TREASURY, due.treasury);
        _pay(JUDGES, due.judges);
        _pay(RESERVE, due.reserve);
    }

    function withdraw(address account) external {
        uint256 amount = owed[account];
        require(amount != 0, NothingOwed(account));
        delete owed[account];
        emit Withdrawn(account, amount);
        TOKEN.safeTransfer(account, amount);
    }

    function fees(address verifier) public view returns (Fees memory) {
        return accrued[verifier].unpack();
    }

    function payouts(Terms calldata terms) external view returns (Payouts memory) {
        Record record = _loadEither(jobId(terms), State.Paid, State.Refunded);
        uint256 paid = record.state() == State.Paid ? terms.price : 0;
        (uint256 treasury, uint256 judges, uint256 reserve) = _sharesRoundedDown(paid);
        return Payouts({
            provider: paid - treasury - judges - reserve,
            treasury: treasury,
            judges: judges,
            reserve: reserve,
            verifier: terms.verifierFee * record.attemptsUsed(),
            buyer: _unspent(terms, record, paid)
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

    function jobId(Terms calldata terms) public view returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, Messages.hash(terms));
    }

    function _admit(bytes32 id, Terms calldata terms) private view {
        _load(id, State.Unfunded);
        uint256 price = terms.price;
        require(price != 0 && price <= AMOUNT_MAX, InvalidTerms("price"));
        require(terms.verifierFee <= AMOUNT_MAX, InvalidTerms("verifierFee"));
        require(terms.attempts != 0, InvalidTerms("attempts"));
        require(_canSpend(terms.verifier), InvalidTerms("verifier"));
        require(
            terms.payee == address(0) || (terms.provider != address(0) && _canSpend(terms.payee)),
            InvalidTerms("payee")
        );
        uint64 deadline = terms.deadline;
        require(deadline <= DEADLINE_MAX, InvalidTerms("deadline"));
        require(terms.gradingTime != 0, InvalidTerms("gradingTime"));
        require(terms.window <= WINDOW_MAX, InvalidTerms("window"));
        require(
            terms.arbiter == address(0) && terms.disputes == address(0) && terms.stake == 0,
            DisputesUnsupported()
        );
        require(_now() < deadline, DeadlinePassed(deadline));
    }

    function _takeDeposit(bytes32 id, Terms calldata terms, bytes calldata authorization) private {
        unchecked {
            uint256 deposit = terms.price + terms.verifierFee * terms.attempts;
            uint256 held = TOKEN.balanceOf(address(this));
            TOKEN.receiveWithAuthorization(
                terms.buyer, address(this), deposit, 0, terms.deadline, id, authorization
            );
            uint256 received = TOKEN.balanceOf(address(this)) - held;
            require(received == deposit, DepositMismatch(deposit, received));
        }
    }

    function _accept(
        bytes32 id,
        Terms calldata terms,
        Record record,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) private {
        (address provider, address payee) = (acceptance.provider, acceptance.payee);
        (address named, address namedPayee) = (terms.provider, terms.payee);
        require(provider == named || named == address(0), WrongProvider(named, provider));
        require(_canSpend(payee) && (namedPayee == address(0) || payee == namedPayee), InvalidPayee(payee));
        if (acceptance.round != record.round()) revert WrongRound(record.round(), acceptance.round);
        if (_now() > acceptance.expiry) revert AcceptanceExpired(acceptance.expiry);
        bytes32 message = Messages.hash(id, acceptance);
        _requireSigned(provider, message, signature);

        uint256 due = terms.deadline;
        if (terms.workTime != 0 && _now() + terms.workTime < due) due = _now() + terms.workTime;
        bool storesPayee = payee != provider && namedPayee == address(0);
        if (storesPayee) payees[id] = payee;
        records[id] = record.withState(State.Accepted).heldBy(provider, storesPayee).withUntil(due);
        emit Accepted(id, message);
    }

    /// Checks that `verdict` is the next one, of this round and in time. Returns the record with it counted.
    function _count(bytes32 id, Terms calldata terms, Verdict calldata verdict)
        private
        view
        returns (Record)
    {
        Record record = _load(id, State.Accepted);
        unchecked {
            uint8 attempt = record.attemptsUsed() + 1;
            uint64 due = record.until();
            uint64 gradingEnd = due + terms.gradingTime;
            if (verdict.round != record.round()) revert WrongRound(record.round(), verdict.round);
            if (verdict.attempt != attempt) revert WrongAttempt(attempt, verdict.attempt);
            if (verdict.submittedAt > due) revert SubmittedTooLate(verdict.submittedAt, due);
            if (_now() > gradingEnd) revert VerdictTooLate(gradingEnd);
            return record.withAttemptsUsed(attempt);
        }
    }

    /// Takes the job from its provider. The new round voids everything that was signed for the old one.
    function _release(bytes32 id, Terms calldata terms, Record record, bytes32 message) private {
        if (terms.provider != address(0)) return _end(id, terms, record, false, 0, message);
        records[id] = Records.vacant(record.attemptsUsed(), record.round() + 1);
        emit Reopened(id, message);
    }

    /// The only way out of a job. `fee` is for the verdict that ends it, if one does.
    function _end(bytes32 id, Terms calldata terms, Record record, bool pays, uint256 fee, bytes32 message)
        private
    {
        records[id] = record.withState(pays ? State.Paid : State.Refunded);
        if (pays) emit Paid(id, message);
        else emit Refunded(id, message);
        uint256 paid = pays ? terms.price : 0;
        uint256 earned = _accrue(terms.verifier, fee, paid);
        address payee = record.payeeStored() ? payees[id] : terms.payee;
        _pay(payee == address(0) ? record.provider() : payee, earned);
        _pay(terms.buyer, _unspent(terms, record, paid));
    }

    /// Sets aside a verifier's fee and the shares of a price. Returns the rest of the price, so no unit is lost.
    function _accrue(address verifier, uint256 fee, uint256 paid) private returns (uint256) {
        if (fee == 0 && paid == 0) return 0;
        (uint256 treasury, uint256 judges, uint256 reserve) = _sharesRoundedDown(paid);
        accrued[verifier] = accrued[verifier].add(fee, treasury, judges, reserve);
        unchecked {
            return paid - treasury - judges - reserve;
        }
    }

    function _sharesRoundedDown(uint256 paid) private pure returns (uint256, uint256, uint256) {
        unchecked {
            return (
                paid * TREASURY_PER_MILLE / 1000,
                paid * JUDGES_PER_MILLE / 1000,
                paid * RESERVE_PER_MILLE / 1000
            );
        }
    }

    function _unspent(Terms calldata terms, Record record, uint256 paid) private pure returns (uint256) {
        unchecked {
            return terms.price - paid + terms.verifierFee * (terms.attempts - record.attemptsUsed());
        }
    }

    function _pay(address account, uint256 amount) private {
        if (amount == 0) return;
        uint256 gasOffered = gasleft();
        if (TOKEN.trySafeTransfer(account, amount)) return;
        // Running out of gas looks like a refusal, and the caller chooses the gas. What is left afterwards
        // proves nothing, since each proxy in front of the token keeps some back.
        require(gasOffered >= PAYOUT_GAS_MIN, NotEnoughGas(PAYOUT_GAS_MIN));
        owed[account] += amount;
        emit Credited(account, amount);
    }

    function _load(bytes32 id, State state) private view returns (Record record) {
        record = records[id];
        if (!record.isIn(state)) revert WrongState(id, record.state());
    }

    function _loadEither(bytes32 id, State one, State other) private view returns (Record record) {
        record = records[id];
        if (!record.isIn(one) && !record.isIn(other)) revert WrongState(id, record.state());
    }

    /// The key is tried before ERC-1271: that is cheaper, and serves a key whose account has delegated code.
    function _requireSigned(address signer, bytes32 message, bytes calldata signature) private view {
        if (signature.length == 0 && msg.sender == signer) return;
        bytes32 digest = MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, message);
        (address recovered, ECDSA.RecoverError failure,) = ECDSA.tryRecoverCalldata(digest, signature);
        if (failure == ECDSA.RecoverError.NoError && recovered == signer) return;
        require(
            SignatureChecker.isValidERC1271SignatureNowCalldata(signer, digest, signature),
            NotSignedBy(signer)
        );
    }

    function _requireAfter(uint64 until) private view {
        require(_now() > until, TooEarly(until));
    }

    function _canSpend(address account) private view returns (bool) {
        return account != address(0) && account != address(this) && account != address(TOKEN);
    }

    function _now() private view returns (uint256) {
        return block.timestamp;
    }
}
