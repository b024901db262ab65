// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IEscrow, Terms} from "../src/interfaces/IEscrow.sol";
import {Party} from "../src/interfaces/ICourt.sol";
import {IPayer} from "../src/interfaces/IPayer.sol";
import {IPrepaid} from "../src/interfaces/IPrepaid.sol";
import {Enrolment, IVault, Pledging, Staking, Unstaking} from "../src/interfaces/IVault.sol";
import {TestToken} from "../src/testing/TestToken.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// Stake goes in, is pledged, and comes out.
contract StakingTest is CourtTest {
    function test_stake_addsToOnePot() public {
        toVault(staking(provider, arbiter, 5));
        toVault(staking(provider, PAYEE, 7));
        assertPot(provider, STAKE + 5, 0);
        VM.assertEq(vault.pot(provider, PAYEE).balance, 7);
        VM.assertEq(vault.pot(provider, arbiter).allowance, 10);
        assertBalance(provider, CASH - 12);
        assertBalance(address(vault), 2 * STAKE + 12);
    }

    function test_stake_needsAnArbiter_andAnAmountThatFits() public {
        refusedFor(IVault.InvalidStake.selector, "arbiter");
        toVault(staking(provider, address(0), 1));
        refusedFor(IVault.InvalidStake.selector, "amount");
        toVault(staking(provider, arbiter, 0));
        toVault(staking(buyer, arbiter, 1e15));
        refusedFor(IVault.InvalidStake.selector, "amount");
        toVault(staking(buyer, arbiter, 1));
    }

    function test_stake_keepsARelayerFromChangingTheArbiter() public {
        bytes memory call = staking(provider, arbiter, 5);
        call[4 + 63] ^= 0x01;
        refusedWith(TestToken.AuthorizationNotSigned.selector);
        toVault(call);
    }

    function test_everyMessage_worksOnce_andUntilItsExpiry() public {
        for (uint256 kind = 0; kind < 4; kind++) {
            bytes memory call = [
                staking(provider, arbiter, 1),
                unstaking(provider, arbiter, 1),
                pledging(provider, arbiter, 0, 10, 0),
                enrolling(provider, rival, true)
            ][kind];
            VM.warp(time() + 1);
            refusedWith(IPrepaid.MessageExpired.selector, time() - 1);
            toVault(call);
            VM.warp(time() - 1);
            toVault(call);
            refusedWith(IPrepaid.StaleNonce.selector, kind + 2);
            toVault(call);
        }
    }

    function test_unsignedMessages_countOnlyFromTheOwner() public {
        Unstaking memory request;
        (request.owner, request.arbiter, request.nonce, request.expiry) = (provider, arbiter, 2, time());
        Pledging memory promised;
        (promised.owner, promised.allowance, promised.nonce, promised.expiry) = (provider, 1, 3, time());
        Enrolment memory enrolment;
        (enrolment.owner, enrolment.nonce, enrolment.expiry) = (provider, 4, time());
        bytes[3] memory calls = [
            abi.encodeCall(IVault.unstake, (request, "")),
            abi.encodeCall(IVault.pledge, (promised, "")),
            abi.encodeCall(IVault.enrol, (enrolment, ""))
        ];
        for (uint256 i = 0; i < calls.length; i++) {
            refusedWith(IEscrow.NotSignedBy.selector, provider);
            toVault(calls[i]);
            VM.prank(provider);
            toVault(calls[i]);
        }
    }

    function test_noNonce_locksTheStakeIn() public {
        Staking memory message = Staking({
            owner: provider, arbiter: arbiter, amount: 1, nonce: (time() << 32) + 1, expiry: time()
        });
        refusedFor(IVault.InvalidStake.selector, "nonce");
        toVault(staking(message));
        message.nonce--;
        toVault(staking(message));
        VM.warp(time() + 1);
        toVault(unstaking(provider, arbiter, STAKE + 1));
        assertBalance(provider, CASH + STAKE);
    }

    function test_unstake_paysAtOnce_whenNothingHoldsIt_andNoMoreThanThereIs() public {
        toVault(unstaking(provider, arbiter, 1));
        assertBalance(provider, CASH + 1);
        toVault(unstaking(provider, arbiter, type(uint128).max));
        assertBalance(provider, CASH + STAKE);
        refusedWith(IVault.NothingToLeave.selector);
        toVault(unstaking(provider, arbiter, 1));
        refusedWith(IVault.NothingToLeave.selector);
        depart(provider);
    }

    function test_unstake_waitsOutTheNotice_toTheSecond() public {
        toVault(pledging(verifier, arbiter, 0, 10, 7 days));
        toVault(unstaking(verifier, arbiter, STAKE));
        departsOnlyAfter(verifier, time() + 7 days - 1);
        assertBalance(verifier, CASH + STAKE);
    }

    function test_unstake_ofNothing_withdrawsTheRequest_andANewOneWaitsAnew() public {
        toVault(pledging(verifier, arbiter, 0, 10, 7 days));
        toVault(unstaking(verifier, arbiter, 1));
        VM.warp(time() + 8 days);
        toVault(unstaking(verifier, arbiter, 0));
        refusedWith(IVault.NothingToLeave.selector);
        depart(verifier);
        toVault(unstaking(verifier, arbiter, STAKE));
        departsOnlyAfter(verifier, time() + 7 days - 1);
    }

    function test_freeStake_waitsForOpenJobs_butNotForLaterOnes() public {
        Terms memory first = decided(PRICE, true);
        toVault(unstaking(provider, arbiter, PRICE));
        VM.warp(time() + 1 days);
        decided(PRICE, true);
        departsOnlyAfter(provider, lockEnd(first));
        assertPot(provider, STAKE - PRICE, PRICE);
    }

    function test_leavingStake_waitsForTheRuling_andIsSlashed() public {
        Terms memory terms = decided(PRICE, true);
        toVault(unstaking(provider, arbiter, STAKE));
        VM.warp(time() + WINDOW);
        toCourt(challenging(terms, rival));
        VM.warp(time() + RULING_TIME);
        refusedWith(IEscrow.TooEarly.selector, time());
        depart(provider);
        toCourt(ruling(terms, false, Party.Provider));
        assertPot(provider, 0, 0);
        VM.assertEq(vault.pot(provider, arbiter).leaving, 0, "what is added later must ask anew");
    }

    function test_verifier_canNeitherLeaveNorDropItsFloor_whileItsVerdictIsInCourt() public {
        toVault(pledging(verifier, arbiter, STAKE, 10, 0));
        challenged(0, false);
        refusedFor(IVault.PledgeInUse.selector, "floor");
        toVault(pledging(verifier, arbiter, 0, 10, 0));
        toVault(unstaking(verifier, arbiter, STAKE));
        departsOnlyAfter(verifier, time() + RULING_TIME);
    }

    function test_pledge_keepsWithinItsRanges() public {
        refusedFor(IVault.InvalidStake.selector, "floor");
        toVault(pledging(provider, arbiter, 1e15 + 1, 1, 0));
        refusedFor(IVault.InvalidStake.selector, "allowance");
        toVault(pledging(provider, arbiter, 0, 0, 0));
        refusedFor(IVault.InvalidStake.selector, "notice");
        toVault(pledging(provider, arbiter, 0, 1, 90 days + 1));
        toVault(pledging(provider, arbiter, 1e15, 255, 90 days));
    }

    function test_floorAndAllowance_fallOnlyWhenNoJobHoldsALock() public {
        toVault(pledging(provider, arbiter, PRICE, 5, 0));
        Terms memory terms = decided(PRICE, true);
        VM.warp(lockEnd(terms));
        refusedFor(IVault.PledgeInUse.selector, "floor");
        toVault(pledging(provider, arbiter, PRICE - 1, 5, 0));
        refusedFor(IVault.PledgeInUse.selector, "allowance");
        toVault(pledging(provider, arbiter, PRICE, 4, 0));
        toVault(pledging(provider, arbiter, PRICE + 1, 6, 0));
        VM.warp(lockEnd(terms) + 1);
        toVault(pledging(provider, arbiter, 0, 1, 0));
        started(STAKE);
    }

    function test_noticeAndTheFloorBesideIt_fallOnlyWhenThePotIsEmpty() public {
        toVault(pledging(verifier, arbiter, STAKE, 10, 1 days));
        refusedFor(IVault.PledgeInUse.selector, "notice");
        toVault(pledging(verifier, arbiter, STAKE, 10, 1 days - 1));
        refusedFor(IVault.PledgeInUse.selector, "floor");
        toVault(pledging(verifier, arbiter, STAKE - 1, 10, 1 days));
        toVault(unstaking(verifier, arbiter, STAKE));
        departsOnlyAfter(verifier, time() + 1 days - 1);
        toVault(pledging(verifier, arbiter, 0, 10, 0));
    }

    function test_stakeThatTheTokenRefuses_becomesACredit() public {
        bytes memory withdrawal = abi.encodeCall(IPayer.withdraw, (provider));
        token.setBlocked(provider, true);
        toVault(unstaking(provider, arbiter, STAKE));
        assertPot(provider, 0, 0);
        refusedWith(TestToken.AccountBlocked.selector, provider);
        toVault(withdrawal);
        token.setBlocked(provider, false);
        toVault(withdrawal);
        assertBalance(provider, CASH + STAKE);
        refusedWith(IPayer.NothingOwed.selector, provider);
        toVault(withdrawal);
    }

    function departsOnlyAfter(address owner, uint256 last) private {
        VM.assertEq(vault.pot(owner, arbiter).leavesAfter, last, "when it leaves");
        VM.warp(last);
        refusedWith(IEscrow.TooEarly.selector, last);
        depart(owner);
        VM.warp(last + 1);
        depart(owner);
    }
}
