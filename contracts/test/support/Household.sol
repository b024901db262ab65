// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Administered} from "../../src/Administered.sol";
import {Calendar} from "../../src/Calendar.sol";
import {Acceptance, IEscrow, Terms} from "../../src/interfaces/IEscrow.sol";
import {Allowance, IPrepaid} from "../../src/interfaces/IPrepaid.sol";
import {Owners} from "./Owners.sol";
import {VM} from "./Vm.sol";

/// Two owners and two delegates at random, with books of its own. Every grant, spending and reclaim that went
/// through is sent again later, and each call must succeed exactly when the rules allow it.
contract Household is Owners {
    struct Key {
        uint128 dailyCap;
        uint128 monthlyCap;
        uint64 nonce;
        mapping(uint256 day => uint256) byDay;
        mapping(uint256 month => uint256) byMonth;
    }

    struct Entry {
        Terms terms;
        address owner;
        address delegate;
        bool accepted;
        bool ended;
    }

    uint128 private constant UNIT = 1_000_000;

    address[2] private owners;
    address[2] private delegates;
    mapping(address owner => mapping(address delegate => Key)) private granted;
    mapping(address owner => uint256) private balances;
    mapping(address owner => uint256) private reclaimed;
    Entry[] private entries;
    bytes[] private used;
    uint64 private reclaims;
    bool private fundingPaused;

    constructor() {
        deploy();
        (owners, delegates) = ([party(5), party(6)], [party(7), party(8)]);
        for (uint8 i = 0; i < 4; i++) {
            deposit(i, 50);
            grant(i, 5, 14, 2);
        }
    }

    function deposit(uint8 pick, uint8 amount) public {
        address owner = owners[pick % 2];
        if (token.paused()) return;
        token.mint(prepaid().purseOf(owner), amount * UNIT);
        balances[owner] += amount * UNIT;
    }

    /// The nonce is one below the last, the same, or above it.
    function grant(uint8 pick, uint8 daily, uint8 monthly, uint8 step) public {
        (address owner, address delegate) = (owners[pick % 2], delegates[pick / 2 % 2]);
        Key storage key = granted[owner][delegate];
        uint64 nonce = key.nonce + step % 4 - 1;
        (uint128 dailyCap, uint128 monthlyCap) = (daily % 8 * UNIT, monthly % 16 * UNIT);
        bool revokes = isActive(key) && dailyCap * monthlyCap == 0;
        bool allowed = nonce > key.nonce || (revokes && nonce == key.nonce);
        if (!relay(allowed, granting(owner, delegate, dailyCap, monthlyCap, nonce))) return;
        (key.dailyCap, key.monthlyCap, key.nonce) = (dailyCap, monthlyCap, nonce);
    }

    /// The second delegate is every job's provider, and so gains by each approval.
    function spend(uint8 pick, uint8 price, bool accepted) public {
        (address owner, address delegate) = (owners[pick % 2], delegates[pick / 2 % 2]);
        Terms memory terms = namedTerms();
        (terms.buyer, terms.provider, terms.salt) =
        (prepaid().purseOf(owner), delegates[1], bytes32(entries.length));
        (terms.price, terms.verifierFee, terms.attempts) = (price % 3 * UNIT + UNIT / 2, UNIT / 4, 2);
        uint256 amount = depositOf(terms);
        Key storage key = granted[owner][delegate];
        bool allowed = key.byDay[today()] + amount <= key.dailyCap
            && key.byMonth[thisMonth()] + amount <= key.monthlyCap && amount <= balances[owner]
            && !fundingPaused && !token.paused();
        if (!relay(allowed, accepted ? starting(owner, delegate, terms) : spending(owner, delegate, terms))) {
            return;
        }
        key.byDay[today()] += amount;
        key.byMonth[thisMonth()] += amount;
        balances[owner] -= amount;
        entries.push(
            Entry({terms: terms, owner: owner, delegate: delegate, accepted: accepted, ended: false})
        );
    }

    function spendTwice(uint8 pick, uint8 price, bool accepted) external {
        spend(pick, price, accepted);
        spend(pick, price / 3, !accepted);
    }

    /// Any owner or delegate approves a job that is held, or cancels one that is not.
    function end(uint256 pick, uint8 who) external {
        if (entries.length == 0) return;
        Entry storage entry = entries[entries.length - 1 - pick % (entries.length < 3 ? entries.length : 3)];
        Terms memory terms = entry.terms;
        address signer = who % 4 < 2 ? owners[who % 2] : delegates[who % 2];
        bool entitled =
            signer == entry.owner || (signer == entry.delegate && isActive(granted[entry.owner][signer]));
        bytes memory call = entry.accepted
            ? abi.encodeCall(IEscrow.approve, (terms, signApproval(signer, terms, terms.provider, 0)))
            : abi.encodeCall(IEscrow.cancel, (terms, signCancellation(signer, terms, 0)));
        if (!attempt(entitled && !entry.ended, address(escrow), call)) return;
        entry.ended = true;
        balances[entry.owner] += depositOf(terms) - (entry.accepted ? terms.price : 0);
    }

    function reclaim(uint8 pick, uint8 amount) external {
        takeOut(owners[pick % 2], (amount % 32 + 1) * UNIT);
    }

    function replay(uint256 pick) external {
        attempt(false, address(prepaid()), used[pick % used.length]);
    }

    function wait(uint8 dice) external {
        VM.warp(time() + (dice % 4 == 0 ? 9 days : uint256(dice) * 5 minutes));
    }

    function disturb(uint8 dice) external {
        token.setPaused(dice % 8 == 7);
        fundingPaused = dice % 8 == 6;
        VM.prank(ADMIN);
        Administered(address(escrow)).setPaused(fundingPaused);
    }

    function checkBalancesAndCaps() external view {
        for (uint256 i = 0; i < 4; i++) {
            (address owner, address delegate) = (owners[i % 2], delegates[i / 2]);
            address purse = prepaid().purseOf(owner);
            VM.assertEq(token.balanceOf(purse) + escrow.owed(purse), balances[owner], "a prepaid balance");
            VM.assertEq(token.balanceOf(owner), reclaimed[owner], "an owner's wallet");
            Allowance memory held = prepaid().allowance(owner, delegate);
            VM.assertEq(held.spentToday, granted[owner][delegate].byDay[today()], "a day's spending");
            VM.assertEq(
                held.spentThisMonth, granted[owner][delegate].byMonth[thisMonth()], "a month's spending"
            );
        }
    }

    /// With funding paused and no help from a delegate, each owner gets back all that was not paid for work.
    function checkOwnersCanLeave() external {
        this.disturb(6);
        VM.warp(time() + 2 days);
        for (uint256 i = 0; i < entries.length; i++) {
            Entry storage entry = entries[i];
            if (attempt(!entry.ended, address(escrow), abi.encodeCall(IEscrow.refund, (entry.terms)))) {
                balances[entry.owner] += depositOf(entry.terms);
            }
        }
        takeOut(owners[0], type(uint128).max);
        takeOut(owners[1], type(uint128).max);
        this.checkBalancesAndCaps();
    }

    function takeOut(address owner, uint128 most) private {
        uint256 amount = most < balances[owner] ? most : balances[owner];
        if (!relay(amount != 0 && !token.paused(), reclaiming(owner, most, ++reclaims))) return;
        balances[owner] -= amount;
        reclaimed[owner] += amount;
    }

    function starting(address owner, address delegate, Terms memory terms)
        private
        view
        returns (bytes memory)
    {
        Acceptance memory acceptance = acceptanceBy(terms.provider, 0);
        bytes memory signature = signAcceptance(terms.provider, terms, acceptance);
        return abi.encodeCall(
            IPrepaid.spendAndAccept, (terms, spenderOf(owner, delegate, terms), acceptance, signature)
        );
    }

    function relay(bool allowed, bytes memory call) private returns (bool succeeded) {
        succeeded = attempt(allowed, address(prepaid()), call);
        if (succeeded) used.push(call);
    }

    function attempt(bool allowed, address callee, bytes memory call) private returns (bool succeeded) {
        (succeeded,) = callee.call(call);
        VM.assertTrue(
            succeeded == allowed, allowed ? "an allowed call reverted" : "a forbidden call succeeded"
        );
    }

    function isActive(Key storage key) private view returns (bool) {
        return key.dailyCap != 0 && key.monthlyCap != 0;
    }

    function today() private view returns (uint256) {
        return time() / 1 days;
    }

    function thisMonth() private view returns (uint256) {
        return Calendar.month(time());
    }
}
