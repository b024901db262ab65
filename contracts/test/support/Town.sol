// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Case, ICourt, Party, Stage} from "../../src/interfaces/ICourt.sol";
import {Acceptance, IEscrow, Job, State, Terms, Verdict} from "../../src/interfaces/IEscrow.sol";
import {IPayer} from "../../src/interfaces/IPayer.sol";
import {IReserve} from "../../src/interfaces/IReserve.sol";
import {IVault} from "../../src/interfaces/IVault.sol";
import {Books} from "./Books.sol";
import {VM} from "./Vm.sol";

/// Plays every party to every contract at random. Most calls take a job a step further; the others come in any state.
contract Town is Books {
    uint128 internal constant CASH = 1e11;
    /// Calls go to the newest jobs, so that they get far in their lives.
    uint256 private constant RECENT = 2;

    /// The only member of the second panel.
    address internal umpire;
    uint256 private dice;

    constructor() {
        deploy();
        deployForDisputes();
        umpire = party(7);
        (panels, courts) = ([arbiter, arbiters.register(panelOf(umpire))], [court, newCourt()]);
        payers = [IPayer(escrow), vault, courts[0], courts[1]];
        players = [provider, rival, verifier, party(5), party(6)];
        people = players;
        address[7] memory others = [buyer, umpire, members[0], members[1], members[2], TREASURY, JUDGES];
        for (uint256 i = 0; i < others.length; i++) {
            people.push(others[i]);
        }
        token.mint(address(reserve), endowment = CASH);
        for (uint256 i = 0; i < players.length; i++) {
            token.mint(players[i], CASH);
            attempt(address(vault), staking(players[i], arbiter, 20 * PRICE));
        }
    }

    function play(uint256 seed) external {
        dice = uint256(keccak256(abi.encode(seed, calls, dice)));
        uint256 action = roll(100);
        if (action < 4 || entries.length == 0) post();
        else if (action < 56) advance(recent());
        else if (action < 70) meddle(roll(4) == 0 ? entries[roll(entries.length)] : recent());
        else if (action < 88) manageStake();
        else if (action < 93) wait();
        else if (action < 97) disturbToken();
        else if (action < 98) pull(people[roll(people.length)]);
        else administer();
    }

    function checkLaws() public view virtual {
        checkMoneyIsConserved();
        checkHeldStakeIsThere();
        checkReserveHasItsDue();
    }

    /// With no verdict and no ruling, time ends every job and case, and owners get all their stake back.
    function checkEverythingCanLeave() external {
        token.setPaused(false);
        for (uint256 i = 0; i < people.length + payers.length; i++) {
            token.setBlocked(holder(i), false);
        }
        for (uint256 i = 0; i < 2 * players.length; i++) {
            attempt(address(vault), unstaking(players[i / 2], panels[i % 2], type(uint128).max));
        }
        VM.warp(time() + 90 days + 1);
        for (uint256 i = 0; i < entries.length; i++) {
            endByTime(entries[i]);
        }
        for (uint256 i = 0; i < 2 * players.length; i++) {
            attempt(address(vault), abi.encodeCall(IVault.depart, (players[i / 2], panels[i % 2])));
            attempt(address(escrow), abi.encodeCall(IEscrow.collect, (players[i / 2])));
        }
        pull(address(reserve));
        for (uint256 i = 0; i < people.length; i++) {
            pull(people[i]);
            VM.assertEq(reserve.awarded(people[i]), 0, "an award is left");
        }
        for (uint256 i = 0; i < payers.length; i++) {
            VM.assertEq(token.balanceOf(address(payers[i])), 0, "money is left in a contract");
        }
        checkLaws();
    }

    // Who does what. Here anybody does anything, so one address often holds several roles.

    function cast(Terms memory terms) internal virtual {
        (terms.buyer, terms.provider, terms.verifier) = (anyone(), anyone(), anyone());
        terms.arbiter = panels[roll(4) / 3];
    }

    /// Somebody to work on, or challenge, the job.
    function outsiderTo(Terms memory) internal virtual returns (address) {
        return anyone();
    }

    function trusts(address, address) internal view virtual returns (bool) {
        return true;
    }

    function anyone() internal returns (address) {
        return players[roll(players.length)];
    }

    function roll(uint256 sides) internal returns (uint256) {
        dice = uint256(keccak256(abi.encode(dice)));
        return dice % sides;
    }

    function post() private {
        Terms memory terms = disputableTerms(0);
        cast(terms);
        terms.price = [1, 999, PRICE, PRICE + 7, 3 * PRICE][roll(5)];
        terms.stake = [0, terms.price - 1, terms.price, terms.price, 2 * terms.price][roll(5)];
        terms.verifierFee = [0, FEE, FEE, 10 * PRICE][roll(4)];
        terms.attempts = [1, 1, 2][roll(3)];
        terms.workTime = [0, 6 hours][roll(2)];
        terms.window = [1 hours, WINDOW, 50 days][roll(3)];
        if (roll(4) == 0) terms.provider = address(0);
        if (roll(20) == 0) terms.disputes = address(courts[roll(2)]);

        for (uint256 i = 0; i < 2; i++) {
            address owner = i == 0 ? terms.provider : terms.verifier;
            if (owner == address(0) || !trusts(owner, terms.arbiter) || roll(3) == 0) continue;
            attempt(address(vault), staking(owner, terms.arbiter, i == 0 ? terms.stake + 1 : PRICE));
        }

        Entry storage entry = entries.push();
        (entry.terms, entry.id) = (terms, idOf(terms));
        indexOf[entry.id] = entries.length - 1;
        bytes memory call = abi.encodeCall(IEscrow.fund, (terms, authorization(terms)));
        if (roll(3) != 0) {
            (Acceptance memory acceptance, bytes memory signature) = acceptanceOf(terms, 0);
            call = abi.encodeCall(IEscrow.fundAndAccept, (terms, authorization(terms), acceptance, signature));
        }
        if (!attempt(address(escrow), call)) return entries.pop();
        if (roll(3) == 0) bond(entry);
    }

    function advance(Entry storage entry) private {
        State state = escrow.job(entry.id).state;
        if (token.paused() && roll(4) == 0) token.setPaused(false);
        if (canBeRuledOn(entry)) return roll(8) == 0 ? waitFor(caseOf(entry).until) : rule(entry);
        if (canBeChallenged(entry)) return challenge(entry);
        if (state == State.Funded && time() < entry.terms.deadline) return accept(entry);
        if (state == State.Accepted && time() <= entry.terms.deadline) {
            return roll(6) == 0 ? hold(entry) : grade(entry);
        }
        for (uint256 i = 0; i < 5; i++) {
            tryToEnd(entry, i);
        }
        post();
    }

    function meddle(Entry storage entry) private {
        function(Entry storage)[8] memory actions =
            [accept, grade, bond, challenge, hold, rule, quit, release];
        uint256 action = roll(13);
        if (action < 8) actions[action](entry);
        else tryToEnd(entry, action - 8);
    }

    function accept(Entry storage entry) private {
        (Acceptance memory acceptance, bytes memory signature) =
            acceptanceOf(entry.terms, escrow.job(entry.id).round);
        attempt(address(escrow), abi.encodeCall(IEscrow.accept, (entry.terms, acceptance, signature)));
    }

    function grade(Entry storage entry) private {
        Job memory job = escrow.job(entry.id);
        Verdict memory verdict = verdictOn(job.attemptsUsed + 1, roll(3) != 0);
        (verdict.round, verdict.submittedAt) = (job.round, 0);
        bytes memory signature = signVerdict(entry.terms, job.provider, verdict, "");
        bool allowed = job.state == State.Accepted && time() <= job.until + entry.terms.gradingTime;
        demand(
            allowed, address(escrow), abi.encodeCall(IEscrow.settle, (entry.terms, verdict, "", signature))
        );
    }

    function quit(Entry storage entry) private {
        (Terms memory terms, Job memory job) = (entry.terms, escrow.job(entry.id));
        bytes memory call =
            abi.encodeCall(IEscrow.cancel, (terms, signCancellation(terms.buyer, terms, job.round)));
        if (job.provider != address(0)) {
            call = roll(2) == 0
                ? abi.encodeCall(IEscrow.abandon, (terms, signAbandonment(job.provider, terms, job.round)))
                : abi.encodeCall(
                    IEscrow.approve, (terms, signApproval(terms.buyer, terms, job.provider, job.round))
                );
        }
        demand(job.state <= State.Accepted, address(escrow), call);
    }

    function bond(Entry storage entry) private {
        attempt(entry.terms.disputes, bonding(entry.terms, entry.terms.buyer, [1, PRICE, 9 * PRICE][roll(3)]));
    }

    function challenge(Entry storage entry) private {
        address challenger = outsiderTo(entry.terms);
        open(entry, canBeChallenged(entry), challenger, challenging(entry.terms, challenger));
    }

    function hold(Entry storage entry) private {
        Job memory job = escrow.job(entry.id);
        address worker = job.provider == address(0) ? outsiderTo(entry.terms) : job.provider;
        open(
            entry,
            job.state == State.Accepted && time() <= job.until,
            worker,
            holding(entry.terms, worker, job.round)
        );
    }

    function open(Entry storage entry, bool timely, address payer, bytes memory call) private {
        Terms storage terms = entry.terms;
        bool movable = !token.paused() && !token.isBlacklisted(payer) && !token.isBlacklisted(terms.disputes);
        if (!demand(timely && movable, terms.disputes, call)) return;
        entry.detains =
            escrow.job(entry.id).attemptsUsed != 0 && stakes[terms.verifier][terms.arbiter].balance != 0;
    }

    /// Nothing that the token, the parties or the administrator do can stop a timely ruling.
    function rule(Entry storage entry) private {
        (bool pays, Party fault) = (roll(3) == 0, Party(roll(4)));
        bool allowed = canBeRuledOn(entry) && !(pays && fault == Party.Provider);
        if (!demand(allowed, entry.terms.disputes, ruling(entry.terms, pays, fault))) return;
        Case memory ruled = caseOf(entry);
        if (fault == Party.Buyer && ruled.awards.slashed != 0) seen["buyer slashed"]++;
        if (ruled.awards.forfeited != 0) seen["bond forfeited"]++;
        if (entry.terms.disputes != vault.rules()) seen["ruled under old rules"]++;
    }

    function release(Entry storage entry) private {
        bytes32[] memory ids = new bytes32[](1);
        ids[0] = entry.id;
        attempt(address(vault), abi.encodeCall(IVault.release, (entry.staker, entry.terms.arbiter, ids)));
    }

    /// The five calls that need nothing but time.
    function tryToEnd(Entry storage entry, uint256 way) private {
        bytes4 selector = [
            ICourt.expire.selector,
            IEscrow.finalize.selector,
            IEscrow.lapse.selector,
            IEscrow.refund.selector,
            ICourt.unbond.selector
        ][way];
        attempt(
            way % 4 == 0 ? entry.terms.disputes : address(escrow),
            abi.encodeWithSelector(selector, entry.terms)
        );
    }

    function endByTime(Entry storage entry) private {
        for (uint256 way = 0; way < 5; way++) {
            tryToEnd(entry, way);
        }
        VM.assertTrue(escrow.job(entry.id).state >= State.Paid, "a job cannot end");
        VM.assertTrue(caseOf(entry).stage != Stage.Open, "a case cannot end");
    }

    /// Often it is somebody who has something to fear from a recent job.
    function manageStake() private {
        Entry storage entry = recent();
        address owner = [anyone(), entry.staker, entry.terms.verifier][roll(3)];
        address under = entry.terms.arbiter;
        if (owner == address(0) || !trusts(owner, under)) return;
        uint128 amount = [0, 1, PRICE, 5 * PRICE, 30 * PRICE][roll(5)];
        uint256 action = roll(10);
        bytes memory call = abi.encodeCall(IVault.depart, (owner, under));
        if (action < 3) {
            call = staking(owner, under, 10 * PRICE);
        } else if (action < 5) {
            call = unstaking(owner, under, amount);
        } else if (action < 7) {
            call =
                pledging(owner, under, amount / 8, [1, 3, 12, 20][roll(4)], [0, 0, 1 days, 90 days][roll(4)]);
        } else if (action < 8) {
            call = enrolment(owner);
        }
        attempt(address(vault), call);
    }

    function enrolment(address owner) private returns (bytes memory) {
        address key = anyone();
        return enrolling(owner, key, trusts(owner, key) && roll(4) != 0);
    }

    function wait() private {
        Entry storage entry = recent();
        uint256 until = escrow.job(entry.id).until;
        waitFor([until, until + entry.terms.gradingTime, caseOf(entry).until, time() + roll(2 days)][roll(4)]);
    }

    /// To that very second, or the next.
    function waitFor(uint256 moment) private {
        if (moment >= time()) VM.warp(moment + roll(2));
    }

    function disturbToken() private {
        bool calms = token.paused() || roll(6) != 0;
        token.setPaused(!calms);
        for (uint256 i = 0; i < people.length + payers.length; i++) {
            token.setBlocked(holder(i), roll(24) == 0);
        }
    }

    function pull(address account) private {
        if (roll(2) == 0) attempt(address(escrow), abi.encodeCall(IEscrow.collect, (anyone())));
        for (uint256 i = 0; i < payers.length; i++) {
            attempt(address(payers[i]), abi.encodeCall(IPayer.withdraw, (account)));
        }
        attempt(address(reserve), abi.encodeCall(IReserve.claim, (account)));
    }

    /// Grants, and proposes the other court or puts it in force, with a job of the old one under way.
    function administer() private {
        for (uint256 i = 0; i < 2; i++) {
            bytes memory grant = abi.encodeCall(IReserve.grant, (buyer, roll(DAILY_CAP)));
            VM.prank(ADMIN);
            attempt(address(reserve), grant);
        }
        (address next, uint64 from) = vault.proposal();
        if (next != address(0)) {
            if (time() < from) VM.warp(from);
            post();
            demand(true, address(vault), abi.encodeCall(IVault.adoptRules, ()));
            return;
        }
        next = address(courts[vault.rules() == address(court) ? 1 : 0]);
        VM.prank(ADMIN);
        demand(true, address(vault), abi.encodeCall(IVault.proposeRules, (next)));
    }

    function acceptanceOf(Terms memory terms, uint32 round)
        private
        returns (Acceptance memory acceptance, bytes memory)
    {
        acceptance = acceptanceBy(terms.provider == address(0) ? outsiderTo(terms) : terms.provider, round);
        // It may name a payee who does not agree. That gives the pay away, and must not reach the payee's stake.
        if (roll(6) == 0) acceptance.payee = roll(2) == 0 ? outsiderTo(terms) : provider;
        return (acceptance, signAcceptance(acceptance.provider, terms, acceptance));
    }

    function recent() private returns (Entry storage) {
        return entries[entries.length - 1 - roll(entries.length < RECENT ? entries.length : RECENT)];
    }

    function holder(uint256 index) private view returns (address) {
        return index < people.length ? people[index] : address(payers[index - people.length]);
    }
}
