// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";
import {Acceptance, IEscrow, Job, Payouts, State, Terms, Verdict} from "./interfaces/IEscrow.sol";
import {Messages} from "./Messages.sol";

/// The escrow. It has no owner and no upgrade; `IEscrow` documents it.
contract Escrow is IEscrow {
    using SafeCast for uint256;
    using SafeERC20 for IAuthorizedToken;

    /// The three shares of all prices paid, in one slot so that a settlement writes once. A counter holds the
    /// share of two million jobs at the largest price, and anyone can empty it.
    struct Shares {
        uint80 treasury;
        uint80 judges;
        uint80 reserve;
        /// Keeps the slot non-zero, so that withdrawing does not make the next settlement dearer.
        bool allocated;
    }

    uint128 private constant TREASURY_PER_MILLE = 25;
    uint128 private constant JUDGES_PER_MILLE = 3;
    uint128 private constant RESERVE_PER_MILLE = 2;
    uint256 private constant AMOUNT_MAX = type(uint64).max;
    /// Leaves room in `Job.until` to add a grading time and a window.
    uint256 private constant DEADLINE_MAX = 2 ** 39;
    /// Several times what a USDC transfer needs.
    uint256 private constant PAYOUT_GAS_MIN = 250_000;

    IAuthorizedToken public immutable TOKEN;
    address public immutable TREASURY;
    address public immutable JUDGES;
    address public immutable RESERVE;
    /// Fixed at deployment: were it to follow the chain's id, a fork would rename and so freeze every job.
    bytes32 public immutable DOMAIN_SEPARATOR;

    mapping(bytes32 id => Job) private jobs;
    mapping(bytes32 id => address) private payees;
    mapping(address account => uint256) private credits;
    Shares private shares;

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
        shares.allocated = true;
    }

    function fund(Terms calldata terms, bytes calldata authorization) external {
        _fund(jobId(terms), terms, authorization);
    }

    function fundAndAccept(
        Terms calldata terms,
        bytes calldata authorization,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external {
        bytes32 id = jobId(terms);
        _fund(id, terms, authorization);
        _accept(id, terms, acceptance, signature);
    }

    function accept(Terms calldata terms, Acceptance calldata acceptance, bytes calldata signature) external {
        _accept(jobId(terms), terms, acceptance, signature);
    }

    function cancel(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Job storage current = _jobIn(id, State.Funded);
        _requireSigned(terms.buyer, Messages.cancellation(id, current.round), signature);
        _end(id, terms, State.Refunded);
    }

    function abandon(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Job storage current = _jobIn(id, State.Accepted);
        _requireSigned(current.provider, Messages.abandonment(id, current.round), signature);
        _release(id, terms);
    }

    function lapse(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        _requireAfter(uint64(_jobIn(id, State.Accepted).until) + terms.gradingTime);
        _release(id, terms);
    }

    function approve(Terms calldata terms, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Job storage current = _jobIn(id, State.Accepted);
        _requireSigned(terms.buyer, Messages.approval(id, current.provider, current.round), signature);
        _end(id, terms, State.Paid);
    }

    function settle(Terms calldata terms, Verdict calldata verdict, bytes calldata signature) external {
        bytes32 id = jobId(terms);
        Job storage current = _jobIn(id, State.Accepted);
        uint8 attempt = current.attemptsUsed + 1;
        uint64 due = current.until;
        require(verdict.jobId == id, WrongJob(id, verdict.jobId));
        require(verdict.provider == current.provider, WrongProvider(current.provider, verdict.provider));
        require(verdict.round == current.round, WrongRound(current.round, verdict.round));
        require(verdict.attempt == attempt, WrongAttempt(attempt, verdict.attempt));
        require(verdict.submittedAt <= due, SubmittedTooLate(verdict.submittedAt, due));
        require(_now() <= due + terms.gradingTime, VerdictTooLate(due + terms.gradingTime));
        _requireSigned(terms.verifier, Messages.hash(verdict), signature);

        current.attemptsUsed = attempt;
        credits[terms.verifier] += terms.verifierFee;
        emit Graded(id, attempt, verdict.passed, verdict.evidence, verdict.wrappedKey);

        if (!verdict.passed && attempt < terms.attempts) return;
        if (terms.window == 0) return _end(id, terms, verdict.passed ? State.Paid : State.Refunded);
        current.state = verdict.passed ? State.Passed : State.Failed;
        current.until = (_now() + terms.window).toUint40();
    }

    function finalize(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        State state = jobs[id].state;
        require(state == State.Passed || state == State.Failed, WrongState(id, state));
        _requireAfter(jobs[id].until);
        _end(id, terms, state == State.Passed ? State.Paid : State.Refunded);
    }

    function refund(Terms calldata terms) external {
        bytes32 id = jobId(terms);
        State state = jobs[id].state;
        require(state == State.Funded || state == State.Accepted, WrongState(id, state));
        _requireAfter(terms.deadline + terms.gradingTime);
        _end(id, terms, State.Refunded);
    }

    function withdraw(address account) external {
        uint256 amount = owed(account);
        require(amount != 0, NothingOwed(account));
        delete credits[account];
        if (account == TREASURY) shares.treasury = 0;
        if (account == JUDGES) shares.judges = 0;
        if (account == RESERVE) shares.reserve = 0;
        emit Withdrawn(account, amount);
        TOKEN.safeTransfer(account, amount);
    }

    function owed(address account) public view returns (uint256 amount) {
        amount = credits[account];
        if (account == TREASURY) amount += shares.treasury;
        if (account == JUDGES) amount += shares.judges;
        if (account == RESERVE) amount += shares.reserve;
    }

    function job(bytes32 id) external view returns (Job memory) {
        return jobs[id];
    }

    function jobId(Terms calldata terms) public view returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, Messages.hash(terms));
    }

    function _fund(bytes32 id, Terms calldata terms, bytes calldata authorization) private {
        _validate(terms);
        _jobIn(id, State.Unfunded).state = State.Funded;
        uint256 deposit = terms.price + terms.verifierFee * terms.attempts;
        emit Funded(id, terms.buyer, deposit);

        uint256 held = TOKEN.balanceOf(address(this));
        TOKEN.receiveWithAuthorization(
            terms.buyer, address(this), deposit, 0, terms.deadline, id, authorization
        );
        uint256 received = TOKEN.balanceOf(address(this)) - held;
        require(received == deposit, DepositMismatch(deposit, received));
    }

    function _validate(Terms calldata terms) private view {
        require(terms.price != 0 && terms.price <= AMOUNT_MAX, InvalidTerms("price"));
        require(terms.verifierFee <= AMOUNT_MAX, InvalidTerms("verifierFee"));
        require(terms.attempts != 0, InvalidTerms("attempts"));
        require(_canSpend(terms.verifier), InvalidTerms("verifier"));
        require(
            terms.payee == address(0) || (terms.provider != address(0) && _canSpend(terms.payee)),
            InvalidTerms("payee")
        );
        require(terms.deadline <= DEADLINE_MAX, InvalidTerms("deadline"));
        require(terms.gradingTime != 0, InvalidTerms("gradingTime"));
        require(
            terms.arbiter == address(0) && terms.disputes == address(0) && terms.stake == 0,
            DisputesUnsupported()
        );
        require(_now() < terms.deadline, DeadlinePassed(terms.deadline));
    }

    function _accept(
        bytes32 id,
        Terms calldata terms,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) private {
        Job storage current = _jobIn(id, State.Funded);
        (address provider, address payee) = (acceptance.provider, acceptance.payee);
        require(acceptance.jobId == id, WrongJob(id, acceptance.jobId));
        require(
            terms.provider == address(0) || provider == terms.provider,
            WrongProvider(terms.provider, provider)
        );
        require(_canSpend(payee) && (terms.payee == address(0) || payee == terms.payee), InvalidPayee(payee));
        require(acceptance.round == current.round, WrongRound(current.round, acceptance.round));
        require(_now() <= acceptance.expiry, AcceptanceExpired(acceptance.expiry));
        require(_now() < terms.deadline, DeadlinePassed(terms.deadline));
        _requireSigned(provider, Messages.hash(acceptance), signature);

        uint40 due = (terms.workTime == 0
                ? terms.deadline
                : Math.min(terms.deadline, _now() + terms.workTime))
        .toUint40();
        bool payeeStored = terms.payee == address(0) && payee != provider;
        jobs[id] = Job(State.Accepted, current.attemptsUsed, acceptance.round, provider, due, payeeStored);
        if (payeeStored) payees[id] = payee;
        emit Accepted(id, provider, payee, due);
    }

    /// Takes the job from its provider. The new round voids everything that was signed for the old one.
    function _release(bytes32 id, Terms calldata terms) private {
        if (terms.provider != address(0)) return _end(id, terms, State.Refunded);
        uint32 round = jobs[id].round + 1;
        jobs[id] = Job(State.Funded, jobs[id].attemptsUsed, round, address(0), 0, false);
        emit Reopened(id, round);
    }

    /// The only way out of a job. The verifier's fees were credited with each verdict.
    function _end(bytes32 id, Terms calldata terms, State last) private {
        Job storage current = jobs[id];
        current.state = last;
        Payouts memory payouts = _divide(terms, last == State.Paid ? terms.price : 0, current.attemptsUsed);
        if (last == State.Paid) {
            shares = Shares({
                treasury: shares.treasury + uint256(payouts.treasury).toUint80(),
                judges: shares.judges + uint256(payouts.judges).toUint80(),
                reserve: shares.reserve + uint256(payouts.reserve).toUint80(),
                allocated: true
            });
        }
        emit Ended(id, last, payouts);

        address payee = current.payeeStored ? payees[id] : terms.payee;
        _pay(id, payee == address(0) ? current.provider : payee, payouts.provider);
        _pay(id, terms.buyer, payouts.buyer);
    }

    /// Shares round down and the provider gets the rest, so no unit is lost.
    function _divide(Terms calldata terms, uint128 paid, uint8 attemptsUsed)
        private
        pure
        returns (Payouts memory payouts)
    {
        payouts.treasury = paid * TREASURY_PER_MILLE / 1000;
        payouts.judges = paid * JUDGES_PER_MILLE / 1000;
        payouts.reserve = paid * RESERVE_PER_MILLE / 1000;
        payouts.provider = paid - payouts.treasury - payouts.judges - payouts.reserve;
        payouts.verifier = terms.verifierFee * attemptsUsed;
        payouts.buyer = terms.price - paid + terms.verifierFee * (terms.attempts - attemptsUsed);
    }

    function _pay(bytes32 id, address account, uint256 amount) private {
        if (amount == 0) return;
        uint256 gasOffered = gasleft();
        if (TOKEN.trySafeTransfer(account, amount)) return;
        // Running out of gas looks like a refusal, and the caller chooses the gas. What is left afterwards
        // proves nothing, since each proxy in front of the token keeps some back.
        require(gasOffered >= PAYOUT_GAS_MIN, NotEnoughGas(PAYOUT_GAS_MIN));
        credits[account] += amount;
        emit Credited(id, account, amount);
    }

    function _jobIn(bytes32 id, State state) private view returns (Job storage current) {
        current = jobs[id];
        require(current.state == state, WrongState(id, current.state));
    }

    /// The key is tried before ERC-1271: that is cheaper, and serves a key whose account has delegated code.
    function _requireSigned(address signer, bytes32 message, bytes calldata signature) private view {
        if (signature.length == 0 && msg.sender == signer) return;
        bytes32 digest = MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, message);
        (address recovered, ECDSA.RecoverError failure,) = ECDSA.tryRecoverCalldata(digest, signature);
        if (failure == ECDSA.RecoverError.NoError && recovered == signer) return;
        // Precompiles have no code, and some answer any call.
        require(
            signer.code.length != 0
                && SignatureChecker.isValidERC1271SignatureNowCalldata(signer, digest, signature),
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
