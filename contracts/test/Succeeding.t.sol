// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Panel} from "../src/interfaces/IArbiters.sol";
import {ICourt, Party} from "../src/interfaces/ICourt.sol";
import {IEscrow, Terms, Verdict} from "../src/interfaces/IEscrow.sol";
import {IVault} from "../src/interfaces/IVault.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// The vault's rules are named, and replaced.
contract SucceedingTest is CourtTest {
    function test_firstRules_areNamedOnce_byTheDeployer_beforeAnyStake() public {
        useNewEscrow();
        vault = IVault(VM.computeCreateAddress(address(escrow), 2));
        refusedWith(IVault.NoRules.selector);
        toVault(staking(provider, arbiter, 1));
        refusedFor(IEscrow.InvalidTerms.selector, "disputes");
        started(0);
        court = newCourt();
        refusedWith(IVault.NoRules.selector);
        propose(address(court));
        refusedWith(IVault.NoRules.selector);
        toVault(abi.encodeCall(IVault.found, (rival)));
        bytes memory founding = abi.encodeCall(IVault.found, (address(court)));
        refusedWith(IVault.NotAllowed.selector, ADMIN);
        VM.prank(ADMIN);
        toVault(founding);
        toVault(founding);
        refusedWith(IVault.NotAllowed.selector, address(this));
        toVault(founding);
        started(0);
    }

    function test_proposal_isTheAdministrators_waits100Days_andCanBeWithdrawn() public {
        address next = address(newCourt());
        refusedWith(IVault.NotAllowed.selector, address(this));
        toVault(abi.encodeCall(IVault.proposeRules, (next)));
        refusedWith(IVault.NoRules.selector);
        propose(rival);
        propose(next);
        VM.warp(time() + 100 days);
        propose(address(0));
        refusedWith(IVault.NoRules.selector);
        adopt();

        propose(next);
        (address proposed, uint64 from) = vault.proposal();
        VM.assertEq(abi.encode(proposed, from), abi.encode(next, time() + 100 days));
        VM.warp(from - 1);
        refusedWith(IEscrow.TooEarly.selector, time());
        adopt();
        VM.assertTrue(!vault.mayRule(next), "proposed rules may rule");
        VM.warp(from);
        adopt();
        VM.assertEq(vault.rules(), next);
        refusedWith(IVault.NoRules.selector);
        adopt();
    }

    function test_allStake_leavesBeforeNewRules_thoughJobAndCaseTakeTheLongest() public {
        toVault(pledging(verifier, arbiter, STAKE, 10, 90 days));
        propose(address(newCourt()));
        VM.warp(time() + 10 days - 2);
        Terms memory terms = longestJob();
        toVault(unstaking(provider, terms.arbiter, STAKE));
        toVault(unstaking(verifier, arbiter, STAKE));
        challengeAtTheLastSecond(terms);
        VM.warp(time() + 30 days + 1);
        vault.depart(provider, terms.arbiter);
        depart(verifier);
        refusedWith(IEscrow.TooEarly.selector, time());
        adopt();
    }

    function test_oldRules_finishTheirLongestJob_andThenHaveNoPower() public {
        propose(address(newCourt()));
        VM.warp(time() + 100 days);
        Terms memory terms = longestJob();
        adopt();
        challengeAtTheLastSecond(terms);
        VM.warp(time() + 30 days);
        toCourt(ruling(terms, false, Party.Provider));
        assertBalance(buyer, FUNDS);
        VM.warp(time() + 1);
        VM.assertTrue(!vault.mayRule(address(court)), "the old rules may rule");
    }

    function test_oldRules_getNoNewJob_andNoNewLock() public {
        ICourt next = newCourt();
        propose(address(next));
        VM.warp(time() + 100 days);
        (Terms memory staked, Terms memory unstaked, Terms memory late) =
            (disputableTerms(1), disputableTerms(0), disputableTerms(0));
        fund(staked);
        fund(unstaked);
        adopt();
        refusedFor(IEscrow.InvalidTerms.selector, "disputes");
        fund(late);
        refusedWith(IVault.WrongRules.selector, address(next));
        accept(staked, acceptanceBy(provider, 0));
        cancel(staked, signCancellation(buyer, staked, 0));
        accept(unstaked, acceptanceBy(provider, 0));

        Terms memory terms = decided(PRICE, true);
        refusedWith(ICourt.WrongCourt.selector, address(next));
        toCourt(challenging(terms, rival));
        court = next;
        toCourt(challenging(terms, rival));
        toCourt(ruling(terms, false, Party.Provider));
        assertPot(provider, 0, 0);
    }

    /// Accepted, under a panel that takes 30 days.
    function longestJob() private returns (Terms memory terms) {
        Panel memory panel = panelOf(members[0]);
        panel.rulingTime = 30 days;
        terms = disputableTerms(PRICE);
        (terms.arbiter, terms.window) = (arbiters.register(panel), 59 days - 1 hours);
        toVault(staking(provider, terms.arbiter, STAKE));
        start(terms);
    }

    function challengeAtTheLastSecond(Terms memory terms) private {
        Verdict memory verdict = verdictOn(1, true);
        VM.warp(terms.deadline + terms.gradingTime);
        settle(terms, provider, verdict);
        VM.warp(lockEnd(terms));
        toCourt(challenging(terms, rival));
    }

    function propose(address next) private {
        VM.prank(ADMIN);
        toVault(abi.encodeCall(IVault.proposeRules, (next)));
    }

    function adopt() private {
        toVault(abi.encodeCall(IVault.adoptRules, ()));
    }
}
