// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Panel} from "../src/interfaces/IArbiters.sol";
import {Party, Stage} from "../src/interfaces/ICourt.sol";
import {Terms} from "../src/interfaces/IEscrow.sol";
import {ITribunal, Lot, Seat, Step, Vote} from "../src/interfaces/ITribunal.sol";
import {Lots} from "../src/tribunal/Lots.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// Six judges of three vendors, and a staked pass that the rival has challenged.
contract JudgingTest is CourtTest {
    uint64 private constant JUDGE_STAKE = 10_000_000;
    uint256 private constant SEAT_FEE = 1000;
    uint256 private constant PERIOD = 1 hours;

    ITribunal private tribunal;
    Terms private terms;
    uint256 private height = 1000;

    function setUp() public override {
        super.setUp();
        tribunal = ITribunal(shipped("Tribunal", abi.encode(token, this, JUDGE_STAKE, SEAT_FEE, PERIOD)));
        Panel memory panel = panelOf(address(tribunal));
        panel.rulingTime = 5 hours;
        arbiter = arbiters.register(panel);
        tribunal.serve(address(court), arbiter);
        toVault(staking(provider, arbiter, STAKE));
        token.mint(address(tribunal), 100 * SEAT_FEE);
        for (uint128 i = 0; i < 6; i++) {
            address judge = party(100 + i);
            tribunal.admit(judge, bytes16(i % 3 + 1), 100);
            token.mint(judge, JUDGE_STAKE);
            bytes memory payment =
                signPayment("Receive", judge, address(tribunal), JUDGE_STAKE, time() + 60, 0);
            uint64 end = time() + 60;
            VM.prank(judge);
            tribunal.stake(JUDGE_STAKE, end, 0, payment);
        }
        terms = challenged(PRICE, true);
    }

    function drawPanel(uint256 hearing) private returns (Seat[3] memory) {
        VM.roll(height += 300);
        tribunal.convene(terms);
        refusedWith(ITribunal.WrongStep.selector, uint256(Step.Wait));
        sendTo(address(tribunal), abi.encodeCall(ITribunal.draw, (terms)));
        VM.roll(height + 2);
        tribunal.draw(terms);
        return tribunal.trial(idOf(terms)).hearings[hearing].seats;
    }

    function hear(uint256 hearing, Vote[3] memory votes, uint8 confidence)
        private
        returns (Seat[3] memory seats)
    {
        seats = drawPanel(hearing);
        for (uint256 i = 0; i < 3; i++) {
            if (votes[i] == Vote.None) continue;
            VM.prank(seats[i].judge);
            tribunal.vote(terms, votes[i], confidence);
        }
    }

    function appealBy(address who) private {
        uint64 end = time() + 60;
        bytes32 nonce = keccak256(abi.encodePacked("appeal", idOf(terms)));
        bytes memory payment = signPayment("Receive", who, address(tribunal), bondFor(terms), end, nonce);
        bytes memory call = abi.encodeCall(ITribunal.appeal, (terms, end, payment));
        VM.prank(who);
        sendTo(address(tribunal), call);
    }

    function concludeAfter(uint256 wait) private {
        VM.warp(time() + wait);
        tribunal.conclude(terms);
        uint256 committed = tribunal.owed(provider) + tribunal.owed(buyer);
        for (uint256 i = 0; i < 6; i++) {
            committed += tribunal.judge(VM.addr(100 + i)).stake + tribunal.owed(VM.addr(100 + i));
        }
        VM.assertEq(token.balanceOf(address(tribunal)), committed + tribunal.pool(), "the books");
    }

    function assertRuled(bool pays, Party fault) private view {
        VM.assertTrue(court.caseOf(idOf(terms)).stage == Stage.Ruled, "stage");
        VM.assertTrue(court.caseOf(idOf(terms)).pays == pays, "pays");
        VM.assertTrue(court.caseOf(idOf(terms)).fault == fault, "fault");
    }

    function test_confidentPanel_slashes_onlyOnceTheTimeForAppealIsOver() public {
        Seat[3] memory seats = hear(0, [Vote.Invalid, Vote.Invalid, Vote.Valid], 80);
        VM.warp(time() + PERIOD);
        refusedWith(ITribunal.WrongStep.selector, uint256(Step.Appeal));
        sendTo(address(tribunal), abi.encodeCall(ITribunal.conclude, (terms)));
        concludeAfter(1);
        assertRuled(false, Party.Provider);
        assertPot(provider, 0, 0);
        tribunal.withdraw(seats[2].judge);
        assertBalance(seats[2].judge, SEAT_FEE);
    }

    function test_unsurePanel_movesThePrice_andSlashesNobody() public {
        hear(0, [Vote.Invalid, Vote.Invalid, Vote.Invalid], 79);
        concludeAfter(PERIOD + 1);
        assertRuled(false, Party.Nobody);
        assertPot(provider, STAKE - PRICE, 0);
    }

    function test_appeal_goesToOthers_andOverturnedLeavesTheProviderWhole() public {
        Seat[3] memory first = hear(0, [Vote.Invalid, Vote.Invalid, Vote.Abstain], 99);
        refusedWith(ITribunal.CannotAppeal.selector, rival);
        appealBy(rival);
        appealBy(provider);
        Seat[3] memory second = hear(1, [Vote.Valid, Vote.Invalid, Vote.Valid], 60);
        for (uint256 i = 0; i < 9; i++) {
            VM.assertTrue(first[i / 3].judge != second[i % 3].judge, "sits twice");
        }
        concludeAfter(0);
        assertRuled(true, Party.Nobody);
        assertPot(provider, STAKE, 0);
        VM.assertEq(tribunal.owed(provider), bondFor(terms));
        VM.assertEq(tribunal.judge(first[0].judge).stake, JUDGE_STAKE * 9 / 10);
        VM.assertEq(tribunal.judge(first[2].judge).stake, JUDGE_STAKE);
    }

    function test_appealThatFails_losesItsBond() public {
        hear(0, [Vote.Invalid, Vote.Invalid, Vote.Invalid], 50);
        appealBy(provider);
        hear(1, [Vote.Invalid, Vote.Invalid, Vote.Invalid], 90);
        concludeAfter(0);
        assertRuled(false, Party.Provider);
        VM.assertEq(tribunal.owed(provider), 0);
    }

    function test_buyersAppeal_takesThePriceBack_andSlashesNobody() public {
        hear(0, [Vote.Valid, Vote.Valid, Vote.Valid], 90);
        appealBy(buyer);
        hear(1, [Vote.Invalid, Vote.Invalid, Vote.Valid], 100);
        concludeAfter(0);
        assertRuled(false, Party.Nobody);
        VM.assertEq(tribunal.owed(buyer), bondFor(terms));
    }

    function test_caseUnderAnotherPanelOfTheSameMember_drawsNoJudge() public {
        Panel memory other = panelOf(address(tribunal));
        other.rulingTime = 6 hours;
        arbiter = arbiters.register(other);
        toVault(staking(provider, arbiter, STAKE));
        terms = challenged(PRICE, true);
        refusedWith(ITribunal.WrongStep.selector, uint256(Step.Nothing));
        sendTo(address(tribunal), abi.encodeCall(ITribunal.convene, (terms)));
    }

    function test_appealThatNobodyHears_slashesNobody() public {
        hear(0, [Vote.Invalid, Vote.Invalid, Vote.Invalid], 100);
        appealBy(provider);
        concludeAfter(4 * PERIOD);
        assertRuled(false, Party.Nobody);
        VM.assertEq(tribunal.owed(provider), bondFor(terms));
    }

    function test_silentSeats_areFined_andTheVerdictStands() public {
        Seat[3] memory seats = hear(0, [Vote.Invalid, Vote.None, Vote.Abstain], 100);
        refusedWith(ITribunal.NotSeated.selector, address(this));
        sendTo(address(tribunal), abi.encodeCall(ITribunal.vote, (terms, Vote.Invalid, 100)));
        concludeAfter(2 * PERIOD + 1);
        VM.assertTrue(court.caseOf(idOf(terms)).stage == Stage.Open, "stage");
        VM.assertEq(tribunal.judge(seats[1].judge).stake, JUDGE_STAKE * 9 / 10);
    }

    function test_panel_needsThreeVendors() public {
        for (uint256 i = 0; i < 6; i += 3) {
            VM.prank(VM.addr(100 + i));
            tribunal.resign();
        }
        refusedWith(ITribunal.NoPanel.selector);
        sendTo(address(tribunal), abi.encodeCall(ITribunal.convene, (terms)));
    }

    function test_draw_seatsEachVendorOnce_byWeight() public pure {
        uint256 heavy = 0;
        for (uint256 seed = 0; seed < 400; seed++) {
            Lot[] memory roll = new Lot[](4);
            for (uint8 i = 0; i < 4; i++) {
                roll[i] = Lot({
                    judge: address(uint160(i)), weight: i == 0 ? 150 : 50, vendor: bytes11(uint88(i % 3))
                });
            }
            address[3] memory drawn = Lots.draw(roll, bytes32(seed));
            uint256 sum = uint160(drawn[0]) + uint160(drawn[1]) + uint160(drawn[2]);
            VM.assertTrue(drawn[0] != drawn[1] && drawn[1] != drawn[2] && sum % 3 == 0, "vendors");
            if (sum == 3) heavy++;
        }
        VM.assertTrue(heavy > 270 && heavy < 330, "three in four");
    }
}
