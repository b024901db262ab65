// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Awards, ICourt, Party, Ruling} from "../src/interfaces/ICourt.sol";
import {IEscrow, State, Terms} from "../src/interfaces/IEscrow.sol";
import {IPayer} from "../src/interfaces/IPayer.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// Where a ruling sends money, and who can make one.
contract RulingTest is CourtTest {
    function test_forgedPass_isClawedBack_andTheSlashRunsDownTheWaterfall() public {
        Terms memory terms = challenged(PRICE, true);
        toCourt(ruling(terms, false, Party.Provider));
        uint128 half = (STAKE - PRICE - FEE) / 2;
        assertBalance(buyer, FUNDS);
        assertBalance(rival, CASH + half);
        assertBalance(address(reserve), half);
        assertPot(provider, 0, 0);
        assertState(terms, State.Paid);
        Awards memory expected;
        (expected.clawedBack, expected.slashed, expected.damages) = (PRICE, STAKE - PRICE, FEE);
        (expected.reward, expected.toReserve) = (half, half);
        VM.assertEq(abi.encode(awardsOf(terms)), abi.encode(expected));
    }

    function test_forgedPass_whosePriceWaited_isRefundedByTheEscrow() public {
        Terms memory terms = challenged(1, true);
        toCourt(ruling(terms, false, Party.Provider));
        assertState(terms, State.Refunded);
        assertBalance(buyer, FUNDS);
        VM.assertEq(awardsOf(terms).clawedBack, 0);
        VM.assertEq(awardsOf(terms).slashed, STAKE);
    }

    function test_slash_leavesWhatBacksOtherJobs_andTheOwnersOtherPots() public {
        toVault(staking(provider, PAYEE, 9));
        (Terms memory first, Terms memory second) = (challenged(PRICE, true), challenged(PRICE, true));
        toCourt(ruling(first, false, Party.Provider));
        assertPot(provider, PRICE, PRICE);
        toCourt(ruling(second, false, Party.Provider));
        VM.assertEq(awardsOf(second).clawedBack, PRICE);
        VM.assertEq(vault.pot(provider, PAYEE).balance, 9);
    }

    function test_passThatIsOverturnedWithNoFault_movesOnlyThePrice() public {
        Terms memory terms = challenged(2 * PRICE, true);
        toCourt(ruling(terms, false, Party.Nobody));
        assertBalance(buyer, FUNDS - FEE);
        assertBalance(rival, CASH);
        assertPot(provider, STAKE - PRICE, 0);
    }

    function test_falseFail_paysTheProvider_andSlashesTheVerifier() public {
        Terms memory terms = decided(PRICE, false);
        toCourt(challenging(terms, provider));
        toCourt(ruling(terms, true, Party.Verifier));
        assertState(terms, State.Paid);
        assertBalance(provider, CASH + EARNED + STAKE / 2);
        assertPot(verifier, 0, 0);
        assertPot(provider, STAKE, 0);
        VM.assertEq(escrow.revocableUntil(idOf(terms)), 0);
    }

    function test_riggedTests_costTheBuyerItsBond() public {
        for (uint256 i = 0; i < 2; i++) {
            Terms memory terms = started(0);
            toCourt(bonding(terms, buyer, PRICE + 11));
            grade(terms, 1, false);
            toCourt(challenging(terms, rival));
            toCourt(ruling(terms, i == 1, Party.Buyer));
            VM.assertEq(awardsOf(terms).damages, i == 1 ? 0 : PRICE);
            VM.assertEq(awardsOf(terms).reward, i == 1 ? PRICE / 2 + 5 : 5);
            assertBalance(address(court), 0);
        }
        assertBalance(provider, CASH + PRICE + EARNED);
        assertBalance(address(reserve), 6 + PRICE / 2 + 6);
    }

    function test_frivolousChallenge_forfeitsItsBond_toTheAccusedAndTheSigners() public {
        Terms memory terms = started(PRICE);
        toCourt(bonding(terms, buyer, 5));
        grade(terms, 1, true);
        toCourt(challenging(terms, rival));
        toCourt(ruling(terms, true, Party.Nobody));
        assertBalance(provider, CASH + EARNED + BOND / 2);
        assertBalance(buyer, FUNDS - PRICE - FEE);
        assertPot(provider, STAKE, 0);

        terms = challenged(PRICE, false);
        rule(terms, decision(false, Party.Nobody), signedByAll(terms, decision(false, Party.Nobody)));
        assertBalance(verifier, CASH + BOND - 3 * (BOND / 6));
        assertBalance(members[0], BOND / 4 + BOND / 6);
        assertBalance(members[2], BOND / 6);
        assertBalance(rival, CASH - 2 * BOND);
    }

    function test_hold_thatIsUpheld_pays_andOneThatIsNot_costsTheBond() public {
        for (uint256 i = 0; i < 3; i++) {
            Terms memory terms = started(PRICE);
            toCourt(holding(terms, provider, 0));
            toCourt(ruling(terms, i == 0, i == 2 ? Party.Provider : Party.Nobody));
            assertState(terms, i == 0 ? State.Paid : State.Refunded);
        }
        assertBalance(provider, CASH + EARNED - 2 * BOND);
        assertBalance(verifier, CASH + BOND);
        assertBalance(address(reserve), STAKE);
    }

    function test_potThatWasOnlyNamed_isNeitherHeldNorSlashed() public {
        Terms memory terms = started(0);
        toCourt(holding(terms, provider, 0));
        toVault(unstaking(verifier, arbiter, 1));
        toCourt(ruling(terms, true, Party.Verifier));
        assertPot(verifier, STAKE - 1, 0);

        terms = disputableTerms(0);
        terms.payee = verifier;
        start(terms);
        grade(terms, 1, true);
        toCourt(challenging(terms, rival));
        toCourt(ruling(terms, false, Party.Provider));
        assertPot(verifier, STAKE - 1, 0);
    }

    function test_forger_cannotGetItsSlashBack_asTheFeesOfAJobOfItsOwn() public {
        Terms memory terms = disputableTerms(1);
        (terms.buyer, terms.verifier, terms.verifierFee) = (provider, provider, STAKE);
        start(terms);
        grade(terms, 1, true);
        toCourt(challenging(terms, provider));
        toCourt(ruling(terms, false, Party.Provider));
        VM.assertEq(awardsOf(terms).damages, BOND_MIN);
        assertBalance(address(reserve), (STAKE - BOND_MIN) / 2);
    }

    function test_forger_cannotHideItsFloor_inAJobOfItsOwn() public {
        toVault(pledging(provider, arbiter, STAKE / 2, 10, 0));
        Terms memory terms = challenged(PRICE, true);
        started(STAKE / 2 - PRICE);
        toCourt(ruling(terms, false, Party.Provider));
        VM.assertEq(awardsOf(terms).slashed, STAKE / 2);
    }

    function test_reserve_repaysAShortfall_upToWhatTheJobPutIn() public {
        token.mint(address(reserve), CASH);
        Terms memory terms = disputableTerms(PRICE);
        (terms.provider, terms.verifierFee) = (rival, BOND_MIN);
        toVault(staking(rival, arbiter, PRICE + 1));
        fund(terms);
        accept(terms, acceptanceBy(rival, 0));
        settle(terms, rival, verdictOn(1, true));
        toCourt(challenging(terms, buyer));
        toCourt(ruling(terms, false, Party.Provider));
        VM.assertEq(awardsOf(terms).damages, 1);
        VM.assertEq(awardsOf(terms).repaid, PRICE / 500);
        VM.assertEq(reserve.awarded(buyer), PRICE / 500);
    }

    function test_ruling_standsWhileTheTokenIsPaused() public {
        Terms memory terms = challenged(PRICE, true);
        token.setPaused(true);
        toCourt(ruling(terms, false, Party.Provider));
        token.setPaused(false);
        toVault(abi.encodeCall(IPayer.withdraw, (buyer)));
        toVault(abi.encodeCall(IPayer.withdraw, (rival)));
        toVault(abi.encodeCall(IPayer.withdraw, (address(reserve))));
        toCourt(abi.encodeCall(IPayer.withdraw, (rival)));
        assertBalance(buyer, FUNDS);
        assertBalance(address(vault), STAKE);
        assertBalance(address(court), 0);
    }

    function test_ruling_needsEnoughMembers_eachInItsOwnSeat() public {
        Terms memory terms = challenged(PRICE, true);
        Ruling memory message = decision(false, Party.Provider);
        bytes[] memory signatures = signedByAll(terms, message);
        bytes memory third = signatures[2];
        (signatures[1], signatures[2]) = ("", "");
        refusedWith(abi.encodeWithSelector(ICourt.TooFewSignatures.selector, 2, 1));
        VM.prank(members[1]);
        rule(terms, message, signatures);
        signatures[1] = signatures[0];
        refusedWith(IEscrow.NotSignedBy.selector, members[1]);
        rule(terms, message, signatures);
        refusedWith(abi.encodeWithSelector(ICourt.TooManySignatures.selector, 3, 4));
        rule(terms, message, new bytes[](4));
        (signatures[1], signatures[2]) = ("", third);
        rule(terms, message, signatures);
    }

    function test_signatures_bindTheJob_everyField_andTheKey() public {
        (Terms memory terms, Terms memory other) = (challenged(PRICE, true), challenged(PRICE, true));
        bytes[] memory signatures = signedByAll(terms, decision(false, Party.Nobody));
        for (uint256 i = 0; i < 5; i++) {
            Ruling memory changed = decision(i == 0, i == 1 ? Party.Buyer : Party.Nobody);
            if (i == 2) changed.findings = 0;
            refusedWith(IEscrow.NotSignedBy.selector, members[0]);
            toCourt(
                abi.encodeCall(ICourt.rule, (i == 3 ? other : terms, changed, new bytes(i / 4), signatures))
            );
        }
        refusedWith(ICourt.ContradictoryRuling.selector);
        toCourt(ruling(terms, true, Party.Provider));
    }

    function test_verifier_hasNoVoteOnItsOwnVerdict() public {
        Terms memory terms = disputableTerms(PRICE);
        terms.verifier = members[0];
        start(terms);
        grade(terms, 1, true);
        toCourt(challenging(terms, rival));
        refusedWith(abi.encodeWithSelector(ICourt.TooFewSignatures.selector, 2, 1));
        toCourt(ruling(terms, true, Party.Nobody));
        bytes[] memory signatures = signedByAll(terms, decision(true, Party.Nobody));
        signatures[0] = "junk";
        refusedWith(IEscrow.NotSignedBy.selector, members[0]);
        rule(terms, decision(true, Party.Nobody), signatures);
        rule(terms, decision(true, Party.Nobody), signedByAll(terms, decision(true, Party.Nobody)));
        assertBalance(members[0], 0);
    }

    function test_smartAccount_canSitOnAPanel() public {
        arbiter = arbiters.register(panelOf(smartAccountOf(members[0])));
        Terms memory terms = challenged(0, false);
        toCourt(ruling(terms, true, Party.Nobody));
        assertState(terms, State.Paid);
    }

    function rule(Terms memory terms, Ruling memory message, bytes[] memory signatures) private {
        toCourt(abi.encodeCall(ICourt.rule, (terms, message, "", signatures)));
    }

    function signedByAll(Terms memory terms, Ruling memory message)
        private
        view
        returns (bytes[] memory all)
    {
        all = new bytes[](members.length);
        for (uint256 i = 0; i < all.length; i++) {
            all[i] = signRuling(members[i], terms, message, "");
        }
    }

    function awardsOf(Terms memory terms) private view returns (Awards memory) {
        return court.caseOf(idOf(terms)).awards;
    }
}
