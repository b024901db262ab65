// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";
import {Administered} from "../../src/Administered.sol";
import {Acceptance, Fees, IEscrow, State, Terms, Transfer, Verdict} from "../../src/interfaces/IEscrow.sol";
import {IPayer} from "../../src/interfaces/IPayer.sol";
import {Parties} from "./Parties.sol";
import {VM, Vm} from "./Vm.sol";

/// Plays every party at random, and keeps its own books. It makes calls in the wrong state and at the wrong
/// time too, and requires each to succeed exactly when the rules allow it.
contract Market is Parties {
    struct Entry {
        Terms terms;
        bytes32 id;
        State state;
        uint8 used;
        uint32 round;
        address worker;
        address payee;
        uint64 until;
        bool committed;
        /// How often the escrow has announced this job's end.
        uint256 ends;
    }

    /// Calls go to the newest jobs, so that they get far in their lives.
    uint256 private constant RECENT = 3;

    Entry[] private entries;
    address[] private accounts;
    /// What each account should have in its balance, its credit and uncollected fees together.
    mapping(address account => uint256) private worth;
    uint256 private locked;
    /// Only `post` reads these limits, so any other call that they hinder is an allowed call that reverts.
    bool private fundingPaused;
    uint128 private depositMax = type(uint128).max;
    address private admin = ADMIN;
    address private proposedAdmin;

    constructor() {
        deploy();
        token.mint(rival, FUNDS);
        (worth[buyer], worth[rival]) = (FUNDS, FUNDS);
        accounts = [buyer, provider, rival, verifier, PAYEE, TREASURY, JUDGES, RESERVE, ADMIN];
        post(0, 0, 0);
    }

    /// The rival also buys and verifies, so one address can hold several roles in a job.
    function post(uint256 seed, uint64 price, uint64 fee) public {
        uint256 dice = uint256(keccak256(abi.encode(seed)));
        Terms memory terms = namedTerms();
        terms.salt = bytes32(entries.length);
        (terms.price, terms.verifierFee) = (price % 1e15 + 1, fee % 1e15);
        terms.attempts = [1, 2, 3][dice % 3];
        if (dice & 0x100 != 0) terms.buyer = rival;
        if (dice & 0x200 != 0) terms.verifier = rival;
        if (dice & 0x400 != 0) terms.provider = address(0);
        else if (dice & 0x800 != 0) terms.payee = PAYEE;
        if (dice & 0x1000 != 0) terms.workTime = 2 hours;
        if (dice & 0x2000 != 0) terms.window = 3 hours;
        terms.deadline = time() + 8 hours;

        bool allowed = canReceive(terms.buyer) && !fundingPaused && depositOf(terms) <= depositMax;
        Acceptance memory acceptance = acceptanceFor(terms, 0, dice >> 16);
        bool accepted = dice & 0x4000 != 0;
        bytes memory signature = signAcceptance(acceptance.provider, terms, acceptance);
        bytes memory call = accepted
            ? abi.encodeCall(IEscrow.fundAndAccept, (terms, authorization(terms), acceptance, signature))
            : abi.encodeCall(IEscrow.fund, (terms, authorization(terms)));
        if (dice & 0x8000 != 0) {
            Transfer memory payment = transferOf(terms.buyer, terms, depositOf(terms) + (dice >> 32) % 3);
            if (allowed && dice & 0x40000 != 0) submitToToken(terms, payment);
            if (!accepted) acceptance.provider = address(0);
            call = abi.encodeCall(IEscrow.fundFromAddress, (terms, payment, acceptance, signature));
        }
        if (!attempt(allowed, call)) return;

        Entry storage entry = entries.push();
        (entry.terms, entry.id, entry.state) = (terms, idOf(terms), State.Funded);
        worth[terms.buyer] -= depositOf(terms);
        locked += depositOf(terms);
        if (accepted) hold(entry, acceptance);
    }

    /// The rival sends money to the address of a job that is funded already, and its buyer gets that.
    function payLate(uint256 pick, uint32 amount) external {
        Entry storage entry = entries[pick % entries.length];
        bool sends = amount != 0 && canReceive(rival);
        if (sends) {
            address to = escrow.depositAddress(entry.id);
            VM.prank(rival);
            VM.assertTrue(token.transfer(to, amount), "a late payment");
            worth[rival] -= amount;
            worth[entry.terms.buyer] += amount;
        }
        attempt(sends, abi.encodeCall(IEscrow.recover, (entry.terms, "")));
    }

    function accept(uint256 pick, uint256 dice) external {
        Entry storage entry = recent(pick);
        Terms memory terms = entry.terms;
        Acceptance memory acceptance = acceptanceFor(terms, entry.round, dice);
        bytes memory signature = signAcceptance(acceptance.provider, terms, acceptance);
        bool allowed = entry.state == State.Funded && time() < terms.deadline;
        if (attempt(allowed, abi.encodeCall(IEscrow.accept, (terms, acceptance, signature)))) {
            hold(entry, acceptance);
        }
    }

    function grade(uint256 pick, bool passed, uint16 delay) external {
        Entry storage entry = recent(pick);
        Terms memory terms = entry.terms;
        Verdict memory verdict = verdictOn(entry.used + 1, passed);
        (verdict.round, verdict.submittedAt) = (entry.round, time() - delay);
        bool allowed = entry.state == State.Accepted && verdict.submittedAt <= entry.until
            && time() <= entry.until + terms.gradingTime;
        bytes memory call = abi.encodeCall(
            IEscrow.settle, (terms, verdict, "", signVerdict(terms, entry.worker, verdict, ""))
        );
        if (!attempt(allowed, call)) return;
        attempt(false, call);

        (entry.used, entry.committed) = (entry.used + 1, false);
        release(terms.verifier, terms.verifierFee);
        if (!passed && entry.used < terms.attempts) return;
        if (terms.window == 0) return end(entry, passed);
        (entry.state, entry.until) = (passed ? State.Passed : State.Failed, time() + terms.window);
    }

    function commit(uint256 pick, bytes32 lot) external {
        Entry storage entry = recent(pick);
        Terms memory terms = entry.terms;
        bytes memory signature = signCommitment(terms.verifier, terms, entry.round, entry.used + 1, lot);
        bool allowed =
            entry.state == State.Accepted && !entry.committed && time() <= entry.until + terms.gradingTime;
        if (attempt(allowed, abi.encodeCall(IEscrow.commit, (terms, lot, signature)))) {
            entry.committed = true;
        }
    }

    function cancel(uint256 pick) external {
        Entry storage entry = recent(pick);
        Terms memory terms = entry.terms;
        bytes memory call =
            abi.encodeCall(IEscrow.cancel, (terms, signCancellation(terms.buyer, terms, entry.round)));
        if (attempt(entry.state == State.Funded, call)) end(entry, false);
    }

    function abandon(uint256 pick) external {
        Entry storage entry = recent(pick);
        Terms memory terms = entry.terms;
        bytes memory signature = signAbandonment(entry.worker == rival ? rival : provider, terms, entry.round);
        bool allowed = entry.state == State.Accepted && !entry.committed;
        if (attempt(allowed, abi.encodeCall(IEscrow.abandon, (terms, signature)))) drop(entry);
    }

    function approve(uint256 pick) external {
        Entry storage entry = recent(pick);
        Terms memory terms = entry.terms;
        bytes memory signature = signApproval(terms.buyer, terms, entry.worker, entry.round);
        bytes memory call = abi.encodeCall(IEscrow.approve, (terms, signature));
        if (attempt(entry.state == State.Accepted, call)) end(entry, true);
    }

    function lapse(uint256 pick) external {
        Entry storage entry = recent(pick);
        bool allowed = entry.state == State.Accepted && time() > entry.until + entry.terms.gradingTime;
        if (attempt(allowed, abi.encodeCall(IEscrow.lapse, (entry.terms)))) drop(entry);
    }

    function expire(uint256 pick) external {
        expire(entries[pick % entries.length]);
    }

    function collect(bool ofRival) public {
        escrow.collect(ofRival ? rival : verifier);
    }

    function withdraw(uint256 pick) public {
        address account = accounts[pick % accounts.length];
        attempt(escrow.owed(account) != 0 && canReceive(account), abi.encodeCall(IPayer.withdraw, (account)));
    }

    function wait(uint16 duration) external {
        VM.warp(time() + duration % 4 hours);
    }

    function setBlocked(uint256 pick, bool blocked) external {
        token.setBlocked(accounts[pick % accounts.length], blocked);
    }

    function setPaused(uint8 dice) external {
        token.setPaused(dice % 4 == 3);
    }

    /// Any party may come to hold the role, and anyone may try to use it.
    function administer(uint256 seed, uint64 most) external {
        uint256 dice = uint256(keccak256(abi.encode(seed)));
        address someone = accounts[(dice >> 8) % accounts.length];
        address caller = dice & 0x30 == 0 || admin == address(0) ? someone : admin;
        uint256 action = dice % 16;
        if (action < 6) {
            bool pauses = action < 2;
            if (attemptAs(caller, admin, abi.encodeCall(Administered.setPaused, (pauses)))) {
                fundingPaused = pauses;
            }
        } else if (action < 11) {
            uint128 cap = action < 8 ? most % 1e15 : type(uint128).max;
            if (attemptAs(caller, admin, abi.encodeCall(Administered.setDepositMax, (cap)))) {
                depositMax = cap;
            }
        } else if (action < 13) {
            if (attemptAs(caller, admin, abi.encodeCall(Ownable2Step.transferOwnership, (someone)))) {
                proposedAdmin = someone;
            }
        } else if (action < 15) {
            if (proposedAdmin != address(0) && dice & 0x40 != 0) caller = proposedAdmin;
            if (attemptAs(caller, proposedAdmin, abi.encodeCall(Ownable2Step.acceptOwnership, ()))) {
                (admin, proposedAdmin) = (caller, address(0));
            }
        } else if (attemptAs(caller, admin, abi.encodeCall(Ownable.renounceOwnership, ()))) {
            (admin, proposedAdmin) = (address(0), address(0));
        }
    }

    function checkBalanceCoversWhatIsOwed() external view {
        uint256 debts = locked;
        for (uint256 i = 0; i < accounts.length; i++) {
            debts += claims(accounts[i]);
        }
        VM.assertEq(token.balanceOf(address(escrow)), debts, "the escrow's balance");
    }

    function checkEveryoneHasTheirDue() external view {
        for (uint256 i = 0; i < accounts.length; i++) {
            address account = accounts[i];
            VM.assertEq(token.balanceOf(account) + claims(account), worth[account], "an account's worth");
        }
    }

    function checkNoJobEndsTwice() external view {
        for (uint256 i = 0; i < entries.length; i++) {
            Entry storage entry = entries[i];
            VM.assertEq(uint256(escrow.job(entry.id).state), uint256(entry.state), "a job's state");
            VM.assertEq(entry.ends, entry.state >= State.Paid ? 1 : 0, "a job's ends");
        }
    }

    /// With no signature from anybody, time alone ends every job and empties the escrow, though the
    /// administrator refuses all that it can.
    function checkEveryJobCanEnd() external {
        if (admin != address(0)) {
            attemptAs(admin, admin, abi.encodeCall(Administered.setPaused, (true)));
            attemptAs(admin, admin, abi.encodeCall(Administered.setDepositMax, (0)));
        }
        VM.warp(time() + 1 days);
        for (uint256 i = 0; i < entries.length; i++) {
            expire(entries[i]);
            VM.assertEq(entries[i].ends, 1, "a job's ends");
        }
        collect(true);
        collect(false);
        token.setPaused(false);
        for (uint256 i = 0; i < accounts.length; i++) {
            token.setBlocked(accounts[i], false);
            withdraw(i);
            VM.assertEq(token.balanceOf(accounts[i]), worth[accounts[i]], "an account's last balance");
        }
        VM.assertEq(token.balanceOf(address(escrow)), 0, "the escrow's last balance");
    }

    function expire(Entry storage entry) private {
        Terms memory terms = entry.terms;
        bool waited = (entry.state == State.Passed || entry.state == State.Failed) && time() > entry.until;
        if (attempt(waited, abi.encodeCall(IEscrow.finalize, (terms)))) {
            end(entry, entry.state == State.Passed);
        }
        bool overdue = entry.state <= State.Accepted && time() > terms.deadline + terms.gradingTime;
        if (attempt(overdue, abi.encodeCall(IEscrow.refund, (terms)))) end(entry, false);
    }

    function attemptAs(address caller, address entitled, bytes memory call) private returns (bool) {
        VM.prank(caller);
        return attempt(caller == entitled, call);
    }

    function attempt(bool allowed, bytes memory call) private returns (bool succeeded) {
        VM.recordLogs();
        (succeeded,) = address(escrow).call(call);
        VM.assertTrue(
            succeeded == allowed, allowed ? "an allowed call reverted" : "a forbidden call succeeded"
        );
        Vm.Log[] memory logs = VM.getRecordedLogs();
        for (uint256 i = 0; succeeded && i < logs.length; i++) {
            bytes32 kind = logs[i].topics[0];
            if (kind != IEscrow.Paid.selector && kind != IEscrow.Refunded.selector) continue;
            for (uint256 j = 0; j < entries.length; j++) {
                if (entries[j].id == logs[i].topics[1]) entries[j].ends++;
            }
        }
    }

    function hold(Entry storage entry, Acceptance memory acceptance) private {
        (entry.state, entry.worker, entry.payee) = (State.Accepted, acceptance.provider, acceptance.payee);
        uint64 workEnd = entry.terms.workTime == 0 ? type(uint64).max : time() + entry.terms.workTime;
        entry.until = workEnd < entry.terms.deadline ? workEnd : entry.terms.deadline;
    }

    function drop(Entry storage entry) private {
        if (entry.terms.provider != address(0)) return end(entry, false);
        (entry.state, entry.committed) = (State.Funded, false);
        entry.round++;
    }

    function end(Entry storage entry, bool paid) private {
        Terms storage terms = entry.terms;
        entry.state = paid ? State.Paid : State.Refunded;
        release(terms.buyer, terms.verifierFee * (terms.attempts - entry.used));
        uint256 price = terms.price;
        if (!paid) return release(terms.buyer, price);
        (uint256 treasury, uint256 judges, uint256 reserve) = (price / 40, price * 3 / 1000, price / 500);
        release(TREASURY, treasury);
        release(JUDGES, judges);
        release(RESERVE, reserve);
        release(entry.payee, price - treasury - judges - reserve);
    }

    function release(address account, uint256 amount) private {
        locked -= amount;
        worth[account] += amount;
    }

    function claims(address account) private view returns (uint256 amount) {
        amount = escrow.owed(account) + escrow.fees(account).verifier;
        if (account != TREASURY && account != JUDGES && account != RESERVE) return amount;
        for (uint256 i = 0; i < 2; i++) {
            Fees memory fees = escrow.fees(i == 0 ? verifier : rival);
            amount += account == TREASURY ? fees.treasury : account == JUDGES ? fees.judges : fees.reserve;
        }
    }

    function acceptanceFor(Terms memory terms, uint32 round, uint256 dice)
        private
        view
        returns (Acceptance memory acceptance)
    {
        acceptance = acceptanceBy(terms.provider == address(0) && dice & 1 != 0 ? rival : provider, round);
        if (terms.payee != address(0) || dice & 2 != 0) acceptance.payee = PAYEE;
    }

    function canReceive(address account) private view returns (bool) {
        return !token.paused() && !token.isBlacklisted(account);
    }

    function recent(uint256 pick) private view returns (Entry storage) {
        return entries[entries.length - 1 - pick % (entries.length < RECENT ? entries.length : RECENT)];
    }
}
