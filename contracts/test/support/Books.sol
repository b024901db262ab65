// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Case, ICourt, Stage} from "../../src/interfaces/ICourt.sol";
import {Fees, IEscrow, Job, State, Terms} from "../../src/interfaces/IEscrow.sol";
import {IPayer} from "../../src/interfaces/IPayer.sol";
import {IReserve} from "../../src/interfaces/IReserve.sol";
import {IVault, Pot} from "../../src/interfaces/IVault.sol";
import {Disputants} from "./Disputants.sol";
import {VM, Vm} from "./Vm.sol";

/// Notes what each call of a random sequence did, and holds all the contracts to their laws.
abstract contract Books is Disputants {
    struct Entry {
        Terms terms;
        bytes32 id;
        /// Whose pot it locked last, at which call, and that pot's floor and number of slashes then.
        address staker;
        uint256 lockedAt;
        uint256 floor;
        uint256 slashes;
        /// Its case found a verdict, and stake in the verifier's pot.
        bool detains;
    }

    struct Stake {
        /// By the vault's events.
        uint256 balance;
        uint256 slashes;
        /// The call that last asked for some back, and when its notice ends.
        uint256 askedAt;
        uint256 noticeEnd;
    }

    bytes4 private constant PANIC = bytes4(keccak256("Panic(uint256)"));

    Entry[] internal entries;
    /// All who can come to hold money, but for the contracts.
    address[] internal people;
    /// Those of them who stake and verify.
    address[] internal players;
    address[2] internal panels;
    ICourt[2] internal courts;
    /// Escrow, vault and courts.
    IPayer[] internal payers;
    mapping(address owner => mapping(address arbiter => Stake)) internal stakes;
    uint256 internal calls;
    /// What was put into the reserve at the start.
    uint256 internal endowment;

    /// How often each kind of event has happened, in all and for each job.
    mapping(bytes32 kind => uint256) public seen;
    mapping(bytes32 id => mapping(bytes32 kind => uint256)) private seenFor;
    mapping(bytes32 id => uint256) internal indexOf;
    mapping(uint256 day => uint256) private granted;
    uint256 private awarded;
    uint256 private claimed;

    function checkMoneyIsConserved() public view {
        uint256 sum = token.balanceOf(address(reserve));
        for (uint256 i = 0; i < people.length; i++) {
            sum += token.balanceOf(people[i]);
        }
        for (uint256 i = 0; i < payers.length; i++) {
            sum += token.balanceOf(address(payers[i]));
            VM.assertEq(token.balanceOf(address(payers[i])), debtsOf(payers[i]), "a contract's balance");
        }
        VM.assertEq(sum, token.totalSupply(), "all balances");
    }

    /// A job that can still be ruled on has its stake behind it, and the floor that it was accepted on.
    function checkHeldStakeIsThere() public view {
        bool[] memory backed = new bool[](entries.length);
        for (uint256 i = 0; i < backed.length; i++) {
            backed[i] = needsBacking(entries[i]);
        }
        for (uint256 i = 0; i < 2 * players.length; i++) {
            checkPot(players[i / 2], panels[i % 2], backed);
        }
    }

    function checkReserveHasItsDue() public view {
        uint256 due = endowment;
        for (uint256 i = 0; i < entries.length; i++) {
            if (escrow.job(entries[i].id).state == State.Paid) due += entries[i].terms.price / 500;
            due += caseOf(entries[i]).awards.toReserve;
        }
        uint256 has = token.balanceOf(address(reserve)) + creditsOf(address(reserve)) + claimed;
        for (uint256 i = 0; i < players.length; i++) {
            has += escrow.fees(players[i]).reserve;
        }
        VM.assertEq(has, due, "the reserve's income");
        uint256 unclaimed = 0;
        for (uint256 i = 0; i < people.length; i++) {
            unclaimed += reserve.awarded(people[i]);
        }
        VM.assertEq(unclaimed + claimed, awarded, "the reserve's awards");
    }

    /// Makes a call that may be refused, though never by a panic.
    function attempt(address callee, bytes memory call) internal returns (bool succeeded) {
        calls++;
        VM.recordLogs();
        bytes memory reason;
        (succeeded, reason) = callee.call(call);
        Vm.Log[] memory logs = VM.getRecordedLogs();
        // forge-lint: disable-next-line(unsafe-typecast)
        bool explained = reason.length >= 4 && bytes4(reason) != PANIC;
        VM.assertTrue(succeeded || explained, "a call panicked");
        for (uint256 i = 0; succeeded && i < logs.length; i++) {
            note(logs[i]);
        }
    }

    function demand(bool allowed, address callee, bytes memory call) internal returns (bool) {
        VM.assertTrue(
            attempt(callee, call) == allowed,
            allowed ? "an allowed call reverted" : "a forbidden call succeeded"
        );
        return allowed;
    }

    function caseOf(Entry storage entry) internal view returns (Case memory) {
        return ICourt(entry.terms.disputes).caseOf(entry.id);
    }

    function canBeRuledOn(Entry storage entry) internal view returns (bool) {
        Case memory found = caseOf(entry);
        return found.stage == Stage.Open && time() <= found.until;
    }

    function canBeChallenged(Entry storage entry) internal view returns (bool) {
        Job memory job = escrow.job(entry.id);
        bool waits = job.state == State.Passed || job.state == State.Failed;
        return
            time() <= (waits ? job.until : escrow.revocableUntil(entry.id))
                && caseOf(entry).stage == Stage.None;
    }

    function creditsOf(address account) internal view returns (uint256 sum) {
        for (uint256 i = 0; i < payers.length; i++) {
            sum += payers[i].owed(account);
        }
    }

    function note(Vm.Log memory log) private {
        bytes32 kind = log.topics[0];
        seen[kind]++;
        if (kind == IEscrow.Paid.selector || kind == IEscrow.Refunded.selector) once(log.topics[1], "end");
        if (kind == ICourt.Ruled.selector || kind == ICourt.Expired.selector) once(log.topics[1], "case");
        if (kind == IEscrow.Accepted.selector) noteLock(entries[indexOf[log.topics[1]]]);
        if (kind == IVault.Staked.selector) stakeIn(log).balance += amountIn(log);
        if (kind == IVault.Leaving.selector) noteRequest(log);
        if (kind == IVault.Left.selector) noteDeparture(log);
        if (kind == IVault.ClawedBack.selector || kind == IVault.Slashed.selector) noteSeizure(log);
        if (kind == IReserve.Repaid.selector) noteRepayment(entries[indexOf[log.topics[1]]], amountIn(log));
        if (kind == IReserve.Claimed.selector) claimed += amountIn(log);
        if (kind == IReserve.Granted.selector) {
            awarded += amountIn(log);
            VM.assertLe(granted[time() / 1 days] += amountIn(log), DAILY_CAP, "a day's grants");
        }
    }

    function noteLock(Entry storage entry) private {
        if (entry.terms.stake == 0) return;
        address staker = escrow.payee(entry.terms);
        address worker = escrow.job(entry.id).provider;
        VM.assertTrue(worker == staker || vault.enrolled(staker, worker), "a stranger locked a pot");
        (entry.staker, entry.lockedAt) = (staker, calls);
        entry.floor = vault.pot(staker, entry.terms.arbiter).floor;
        entry.slashes = stakes[staker][entry.terms.arbiter].slashes;
    }

    function noteRequest(Vm.Log memory log) private {
        stakeIn(log).askedAt = calls;
        stakeIn(log).noticeEnd = time() + vault.pot(addressIn(log, 1), addressIn(log, 2)).notice;
    }

    function noteDeparture(Vm.Log memory log) private {
        Stake storage stake = stakeIn(log);
        stake.balance -= amountIn(log);
        VM.assertLe(stake.noticeEnd, time(), "stake left before its notice");
        for (uint256 i = 0; i < entries.length; i++) {
            Entry storage entry = entries[i];
            if (entry.terms.arbiter != addressIn(log, 2)) continue;
            bool asProvider = entry.staker == addressIn(log, 1) && entry.lockedAt < stake.askedAt;
            VM.assertTrue(!asProvider || !needsBacking(entry), "stake left before its job");
            bool asVerifier = entry.detains && entry.terms.verifier == addressIn(log, 1);
            VM.assertTrue(!asVerifier || !canBeRuledOn(entry), "stake left before its case");
        }
    }

    function noteSeizure(Vm.Log memory log) private {
        (Entry storage entry, address owner) = (entries[indexOf[log.topics[3]]], addressIn(log, 1));
        once(entry.id, log.topics[0]);
        stakeIn(log).balance -= amountIn(log);
        VM.assertEq(addressIn(log, 2), entry.terms.arbiter);
        if (log.topics[0] == IVault.ClawedBack.selector) {
            VM.assertEq(owner, entry.staker);
            return VM.assertEq(amountIn(log), entry.terms.price, "a clawback");
        }
        bool verified = owner == entry.terms.verifier && escrow.job(entry.id).attemptsUsed != 0;
        VM.assertTrue(owner == entry.staker || verified, "a pot was slashed for another's job");
        stakeIn(log).slashes++;
        if (amountIn(log) == 0) return;
        if (owner == entry.staker) seen["provider slashed"]++;
        else seen["verifier slashed"]++;
    }

    function noteRepayment(Entry storage entry, uint256 amount) private {
        once(entry.id, "repayment");
        awarded += amount;
        VM.assertLe(amount, entry.terms.price / 500 + caseOf(entry).awards.toReserve, "a repayment");
    }

    function once(bytes32 id, bytes32 kind) private {
        VM.assertEq(++seenFor[id][kind], 1, "it happened twice for one job");
    }

    function checkPot(address owner, address under, bool[] memory backed) private view {
        Pot memory pot = vault.pot(owner, under);
        VM.assertEq(pot.balance, stakes[owner][under].balance, "a pot's balance");
        (uint256 needed, uint256 open) = (0, 0);
        for (uint256 i = 0; i < backed.length; i++) {
            Entry storage entry = entries[i];
            if (!backed[i] || entry.staker != owner || entry.terms.arbiter != under) continue;
            (needed, open) = (needed + entry.terms.stake, open + 1);
            if (entry.slashes != stakes[owner][under].slashes) continue;
            VM.assertLe(entry.floor + pot.locked, pot.balance, "a floor");
        }
        VM.assertLe(needed, pot.locked, "what jobs need of a pot");
        VM.assertLe(pot.locked, pot.balance, "what a pot has locked");
        VM.assertLe(open, pot.allowance, "a pot's open jobs");
    }

    /// Judged by the escrow and the court, without asking the vault.
    function needsBacking(Entry storage entry) private view returns (bool) {
        if (entry.terms.stake == 0) return false;
        Job memory job = escrow.job(entry.id);
        if (job.state == State.Accepted) return time() <= job.until + entry.terms.gradingTime;
        return canBeChallenged(entry) || canBeRuledOn(entry);
    }

    function debtsOf(IPayer payer) private view returns (uint256 sum) {
        sum = payer.owed(address(reserve));
        for (uint256 i = 0; i < people.length; i++) {
            sum += payer.owed(people[i]);
        }
        for (uint256 i = 0; i < players.length; i++) {
            if (address(payer) == address(vault)) {
                sum += stakes[players[i]][panels[0]].balance + stakes[players[i]][panels[1]].balance;
            }
            if (address(payer) != address(escrow)) continue;
            Fees memory fees = escrow.fees(players[i]);
            sum += fees.verifier + fees.treasury + fees.judges + fees.reserve;
        }
        for (uint256 i = 0; i < entries.length; i++) {
            sum += heldFor(entries[i], payer);
        }
    }

    function heldFor(Entry storage entry, IPayer payer) private view returns (uint256) {
        Terms storage terms = entry.terms;
        if (address(payer) == address(escrow)) {
            Job memory job = escrow.job(entry.id);
            if (job.state >= State.Paid) return 0;
            return terms.price + terms.verifierFee * (terms.attempts - job.attemptsUsed);
        }
        if (address(payer) != terms.disputes) return 0;
        (, uint256 bonded) = ICourt(terms.disputes).bondOf(entry.id);
        return bonded + (caseOf(entry).stage == Stage.Open ? bondFor(terms) : 0);
    }

    function stakeIn(Vm.Log memory log) private view returns (Stake storage) {
        return stakes[addressIn(log, 1)][addressIn(log, 2)];
    }

    function addressIn(Vm.Log memory log, uint256 topic) private pure returns (address) {
        return abi.decode(abi.encode(log.topics[topic]), (address));
    }

    function amountIn(Vm.Log memory log) private pure returns (uint256) {
        return abi.decode(log.data, (uint256));
    }
}
