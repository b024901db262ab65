// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Anchors} from "../src/Anchors.sol";
import {IArbiters, Panel} from "../src/interfaces/IArbiters.sol";
import {CourtTest} from "./support/CourtTest.sol";
import {VM} from "./support/Vm.sol";

/// The two registers that hold no money: of panels, and of the checkpoints of logs.
contract RegisteringTest is CourtTest {
    function test_panel_isKeptUnderItsHash_once() public {
        Panel memory panel = panelOfSize(15, 8);
        panel.sealingKeys[14] = GROUNDS;
        address expected = address(uint160(uint256(keccak256(abi.encode(panel)))));
        refusedWith(IArbiters.UnknownArbiter.selector, expected);
        sendTo(address(arbiters), abi.encodeCall(IArbiters.panel, (expected)));
        VM.assertEq(arbiters.register(panel), expected);
        VM.assertEq(abi.encode(arbiters.panel(expected)), abi.encode(panel));
        refusedWith(IArbiters.AlreadyRegistered.selector, expected);
        sendTo(address(arbiters), abi.encodeCall(IArbiters.register, (panel)));
    }

    function test_panel_needsDistinctMembers_aKeyForEach_andAMajority() public {
        refuse(panelOfSize(0, 0), "members");
        refuse(panelOfSize(16, 9), "members");
        refuse(panelOf(address(0)), "members");
        refuse(panelOfSize(4, 2), "threshold");
        refuse(panelOfSize(4, 5), "threshold");
        Panel memory panel = panelOfSize(2, 2);
        panel.sealingKeys = new bytes32[](1);
        refuse(panel, "sealingKeys");
        panel.members[0] = panel.members[1];
        refuse(panel, "members");
    }

    function test_panel_keepsItsTimeAndBondWithinRange() public {
        Panel memory panel = panelOf(rival);
        uint32[4] memory times = [uint32(1 hours - 1), 30 days + 1, 1 hours, 30 days];
        for (uint256 i = 0; i < times.length; i++) {
            panel.rulingTime = times[i];
            if (i < 2) refuse(panel, "rulingTime");
            else arbiters.register(panel);
        }
        panel.bondMin = 0;
        refuse(panel, "bondMin");
        panel.bondMin = 1e15 + 1;
        refuse(panel, "bondMin");
    }

    function test_eachSendersLog_onlyGrows_andItsAnchorsFormAChain() public {
        Anchors anchors = Anchors(shipped("Anchors", ""));
        VM.roll(7);
        anchors.anchor(1000, GROUNDS);
        VM.prank(rival);
        anchors.anchor(1, 0);
        refusedWith(Anchors.LogMustGrow.selector, 1000);
        sendTo(address(anchors), abi.encodeCall(Anchors.anchor, (1000, 0)));
        VM.roll(9);
        VM.recordLogs();
        anchors.anchor(1001, ~GROUNDS);
        VM.assertEq(VM.getRecordedLogs()[0].data, abi.encode(~GROUNDS, 7));
        (bytes32 root, uint64 size, uint64 blockNumber) = anchors.latest(address(this));
        VM.assertEq(abi.encode(root, size, blockNumber), abi.encode(~GROUNDS, 1001, 9));
    }

    function panelOfSize(uint160 size, uint8 threshold) private pure returns (Panel memory) {
        address[] memory seated = new address[](size);
        for (uint160 i = 0; i < size; i++) {
            seated[i] = address(i + 1);
        }
        return panelOf(seated, threshold);
    }

    function refuse(Panel memory panel, string memory field) private {
        refusedFor(IArbiters.InvalidPanel.selector, field);
        sendTo(address(arbiters), abi.encodeCall(IArbiters.register, (panel)));
    }
}
