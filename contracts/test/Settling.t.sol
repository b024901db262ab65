// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IEscrow, Payouts, State, Terms, Verdict} from "../src/interfaces/IEscrow.sol";
import {IPayer} from "../src/interfaces/IPayer.sol";
import {TestToken} from "../src/testing/TestToken.sol";
import {EscrowTest} from "./support/EscrowTest.sol";
import {VM} from "./support/Vm.sol";

contract SettlingTest is EscrowTest {
    function testFuzz_pass_splitsThePrice_andLosesNoUnit(uint64 price, uint64 fee, uint8 attempts) public {
        Terms memory terms = namedTerms();
        (terms.price, terms.verifierFee, terms.attempts) = (price % 1e15 + 1, fee % 1e15, attempts % 255 + 1);
        start(terms);
        grade(terms, 1, true);
        escrow.collect(verifier);

        Payouts memory payouts = escrow.payouts(terms);
        assertBalance(TREASURY, terms.price * 250 / 10_000);
        assertBalance(JUDGES, terms.price * 30 / 10_000);
        assertBalance(RESERVE, terms.price * 20 / 10_000);
        assertBalance(verifier, terms.verifierFee);
        assertBalance(provider, payouts.provider);
        VM.assertTrue(payouts.provider * 100 >= terms.price * 97, "rounding favours the provider");
        assertBalance(buyer, FUNDS - terms.price - terms.verifierFee);
        assertBalance(address(escrow), 0);
    }

    function test_fail_costsOneFee_andTheLastRefundsThePrice() public {
        Terms memory terms = namedTerms();
        terms.attempts = 2;
        start(terms);
        grade(terms, 1, false);
        assertState(terms, State.Accepted);
        VM.assertEq(escrow.fees(verifier).verifier, FEE);
        grade(terms, 2, false);
        assertState(terms, State.Refunded);
        escrow.collect(verifier);
        assertBalance(buyer, FUNDS - 2 * FEE);
        assertBalance(verifier, 2 * FEE);
        assertBalance(address(escrow), 0);
    }

    function test_verdicts_countOnceAndInOrder() public {
        Terms memory terms = namedTerms();
        terms.attempts = 3;
        start(terms);
        refusedWith(abi.encodeWithSelector(IEscrow.WrongAttempt.selector, 1, 2));
        grade(terms, 2, true);
        grade(terms, 1, false);
        refusedWith(abi.encodeWithSelector(IEscrow.WrongAttempt.selector, 2, 1));
        grade(terms, 1, false);
        grade(terms, 2, true);
        refusedAs(terms, State.Paid);
        grade(terms, 3, true);
        assertBalance(provider, EARNED);
        assertBalance(buyer, FUNDS - PRICE - 2 * FEE);
    }

    function test_verdict_bindsEveryField_theProvider_andTheKey() public {
        Terms memory terms = namedTerms();
        start(terms);
        bytes memory signature = signVerdict(terms, provider, verdictOn(1, false), "key");
        for (uint256 field = 0; field < 5; field++) {
            Verdict memory verdict = verdictOn(1, field == 0);
            if (field == 1) verdict.submission = 0;
            if (field == 2) verdict.submittedAt -= 1;
            if (field == 3) verdict.evidence = 0;
            refusedWith(IEscrow.NotSignedBy.selector, verifier);
            settle(terms, verdict, field == 4 ? bytes("") : bytes("key"), signature);
        }
        refusedWith(IEscrow.NotSignedBy.selector, verifier);
        settle(terms, rival, verdictOn(1, false));
        settle(terms, verdictOn(1, false), "key", signature);
    }

    function testFuzz_verdict_carriesAKeyOfAnyLength(uint16 length) public {
        Terms memory terms = namedTerms();
        start(terms);
        bytes memory key = abi.encodePacked(new bytes(length % 1000), length);
        VM.recordLogs();
        settle(terms, verdictOn(1, true), key, signVerdict(terms, provider, verdictOn(1, true), key));
        VM.assertEq(abi.decode(VM.getRecordedLogs()[0].data, (bytes)), key);
    }

    function test_verdict_bindsTheJob_theEscrow_andTheChain() public {
        Terms memory terms = namedTerms();
        Verdict memory verdict = verdictOn(1, true);
        uint256 beforeDeploying = VM.snapshotState();
        useNewEscrow();
        (IEscrow here, bytes memory signature) = (escrow, signVerdict(terms, provider, verdict, ""));

        Terms memory other = namedTerms();
        other.salt = keccak256("other");
        assertUseless(other, verdict, signature);
        useNewEscrow();
        assertUseless(terms, verdict, signature);

        VM.revertToState(beforeDeploying);
        VM.chainId(8453);
        useNewEscrow();
        VM.chainId(31337);
        VM.assertTrue(address(escrow) == address(here), "the same address, deployed on another chain");
        assertUseless(terms, verdict, signature);
    }

    function test_smartAccounts_acceptAndGrade() public {
        (provider, verifier) = (smartAccountOf(provider), smartAccountOf(verifier));
        start(namedTerms());
        grade(namedTerms(), 1, true);
        assertBalance(provider, EARNED);
    }

    function test_verifier_whoSendsABadSignature_isRefusedLikeAnyone() public {
        Terms memory terms = namedTerms();
        start(terms);
        Verdict memory verdict = verdictOn(1, true);
        VM.expectRevert(abi.encodeWithSelector(IEscrow.NotSignedBy.selector, verifier));
        VM.prank(verifier);
        escrow.settle(terms, verdict, "", new bytes(65));
    }

    function test_pass_pays_whenSubmittedInTimeAndGradedAtTheLastSecond() public {
        Terms memory terms = namedTerms();
        start(terms);
        VM.warp(terms.deadline - 1);
        Verdict memory timely = verdictOn(1, true);
        VM.warp(terms.deadline + 1);
        refusedWith(abi.encodeWithSelector(IEscrow.SubmittedTooLate.selector, time(), terms.deadline));
        grade(terms, 1, true);
        VM.warp(terms.deadline + terms.gradingTime);
        refusedWith(IEscrow.TooEarly.selector, time());
        send(IEscrow.refund.selector, terms);
        refusedWith(IEscrow.TooEarly.selector, time());
        send(IEscrow.lapse.selector, terms);
        settle(terms, provider, timely);
        assertBalance(provider, EARNED);
    }

    function testFuzz_window_holdsThePriceToItsLastSecond_andNoOtherExitGetsAround(bool passed) public {
        Terms memory terms = namedTerms();
        terms.window = 7 days;
        start(terms);
        grade(terms, 1, passed);
        State waiting = passed ? State.Passed : State.Failed;
        VM.warp(time() + 7 days);

        refusedWith(IEscrow.TooEarly.selector, time());
        send(IEscrow.finalize.selector, terms);
        refusedAs(terms, waiting);
        send(IEscrow.refund.selector, terms);
        refusedAs(terms, waiting);
        send(IEscrow.lapse.selector, terms);
        refusedAs(terms, waiting);
        cancel(terms, signCancellation(buyer, terms, 0));
        escrow.collect(verifier);
        assertBalance(address(escrow), PRICE);

        VM.warp(time() + 1);
        send(IEscrow.finalize.selector, terms);
        assertBalance(provider, passed ? EARNED : 0);
        assertBalance(buyer, FUNDS - FEE - (passed ? PRICE : 0));
    }

    function test_pass_standsAndPaysTheOthers_whenTheProviderIsBlocked() public {
        Terms memory terms = namedTerms();
        terms.attempts = 2;
        start(terms);
        token.setBlocked(provider, true);
        grade(terms, 1, true);
        escrow.collect(verifier);
        assertState(terms, State.Paid);
        assertBalance(buyer, FUNDS - PRICE - FEE);
        assertBalance(TREASURY, 50_000);

        refusedWith(TestToken.AccountBlocked.selector, provider);
        withdraw(provider);
        token.setBlocked(provider, false);
        withdraw(provider);
        assertBalance(provider, EARNED);
        refusedWith(IPayer.NothingOwed.selector, provider);
        withdraw(provider);
    }

    function test_pass_standsAndEveryShareStaysClaimable_whenTheTokenIsPaused() public {
        Terms memory terms = namedTerms();
        terms.attempts = 2;
        start(terms);
        token.setPaused(true);
        grade(terms, 1, true);
        escrow.collect(verifier);
        token.setPaused(false);
        address[6] memory accounts = [provider, buyer, verifier, TREASURY, JUDGES, RESERVE];
        for (uint256 i = 0; i < accounts.length; i++) {
            withdraw(accounts[i]);
        }
        assertBalance(provider, EARNED);
        assertBalance(address(escrow), 0);
    }

    function test_settle_neverCredits_whateverGasTheCallerGives() public {
        Terms memory terms = namedTerms();
        start(terms);
        Verdict memory verdict = verdictOn(1, true);
        bytes memory call =
            abi.encodeCall(IEscrow.settle, (terms, verdict, "", signVerdict(terms, provider, verdict, "")));
        bool settled;
        for (uint256 gas = 10_000; !settled; gas += 100) {
            (settled,) = address(escrow).call{gas: gas}(call);
        }
        assertBalance(provider, EARNED);
    }

    /// A token behind a proxy returns gas when it runs out, so the escrow may have enough left to credit.
    function test_failedPayout_isNotCredited_whenItHadLittleGas() public {
        Terms memory terms = namedTerms();
        start(terms);
        token.setPaused(true);
        Verdict memory verdict = verdictOn(1, true);
        bytes memory signature = signVerdict(terms, provider, verdict, "");
        VM.expectRevert(abi.encodeWithSelector(IPayer.NotEnoughGas.selector, 250_000));
        escrow.settle{gas: 250_000}(terms, verdict, "", signature);
    }

    function test_feeCounters_refuseToOverflow_untilSomebodyCollects() public {
        Terms memory terms = namedTerms();
        terms.verifierFee = 1e15;
        uint256 fitting = uint256(2 ** 62) / 1e15;
        for (uint256 i = 0; i <= fitting; i++) {
            this.gradeAnother(terms, i, i == fitting);
        }
        escrow.collect(verifier);
        assertBalance(verifier, fitting * 1e15);
        terms.salt = bytes32(fitting);
        grade(terms, 1, false);
    }

    /// External, so that each job starts with fresh memory.
    function gradeAnother(Terms memory terms, uint256 number, bool full) external {
        terms.salt = bytes32(number);
        start(terms);
        if (full) refusedWith(abi.encodePacked(IEscrow.CollectFirst.selector));
        grade(terms, 1, false);
    }

    function assertUseless(Terms memory terms, Verdict memory verdict, bytes memory signature) private {
        start(terms);
        refusedWith(IEscrow.NotSignedBy.selector, verifier);
        settle(terms, verdict, "", signature);
    }
}
