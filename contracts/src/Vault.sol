// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";
import {IEscrow} from "./interfaces/IEscrow.sol";
import {IPrepaid} from "./interfaces/IPrepaid.sol";
import {Enrolment, Lock, Pledging, Pot, Staking, Unstaking} from "./interfaces/IVault.sol";
import {Ledger} from "./Ledgers.sol";
import {AMOUNT_MAX, CASE_TIME_MAX, DISPUTABLE_TIME_MAX} from "./Limits.sol";
import {Payer} from "./Payer.sol";
import {Signatures} from "./Signatures.sol";
import {StakeMessages} from "./StakeMessages.sol";
import {Succession} from "./Succession.sol";

/// The stake vault of one escrow, which creates it. `IVault` documents it.
contract Vault is Succession, Payer {
    using SafeCast for uint256;

    uint8 private constant ALLOWANCE_AT_FIRST = 10;

    bytes32 private immutable DOMAIN_SEPARATOR;

    mapping(address owner => mapping(address arbiter => Ledger)) private ledgers;
    mapping(address owner => mapping(address provider => bool)) public enrolled;
    mapping(address owner => uint64) public lastNonce;
    /// Taken from pots and not yet awarded.
    mapping(address rules => uint256) private seized;

    constructor(IAuthorizedToken token, bytes32 domainSeparator, address deployer)
        Succession(deployer)
        Payer(token)
    {
        DOMAIN_SEPARATOR = domainSeparator;
    }

    function stake(Staking calldata message, bytes calldata authorization) external {
        (address owner, uint256 amount) = (message.owner, message.amount);
        require(rules != address(0), NoRules());
        require(message.arbiter != address(0), InvalidStake("arbiter"));
        _use(owner, message.nonce, message.expiry);
        Ledger storage ledger = ledgers[owner][message.arbiter];
        require(amount != 0 && ledger.balance + amount <= AMOUNT_MAX, InvalidStake("amount"));

        ledger.balance += amount.toUint56();
        if (ledger.allowance == 0) ledger.allowance = ALLOWANCE_AT_FIRST;
        emit Staked(owner, message.arbiter, amount);
        _take(owner, amount, uint256(message.expiry) + 1, _digest(StakeMessages.hash(message)), authorization);
    }

    function pledge(Pledging calldata message, bytes calldata signature) external {
        _requireSigned(message.owner, StakeMessages.hash(message), signature);
        _use(message.owner, message.nonce, message.expiry);
        require(message.floor <= AMOUNT_MAX, InvalidStake("floor"));
        require(message.allowance != 0, InvalidStake("allowance"));
        require(message.notice <= DISPUTABLE_TIME_MAX + CASE_TIME_MAX, InvalidStake("notice"));
        Ledger storage ledger = ledgers[message.owner][message.arbiter];
        ledger.sweep();
        // A verifier locks nothing. Could it drop its floor, it would hide its stake in a job of its own.
        bool verifies = ledger.balance != 0 && (ledger.notice != 0 || _now() <= ledger.casesEnd);
        require(message.floor >= ledger.floor || (ledger.locked == 0 && !verifies), PledgeInUse("floor"));
        require(message.allowance >= ledger.allowance || ledger.locked == 0, PledgeInUse("allowance"));
        require(message.notice >= ledger.notice || ledger.balance == 0, PledgeInUse("notice"));

        ledger.floor = uint256(message.floor).toUint56();
        (ledger.allowance, ledger.notice) = (message.allowance, message.notice);
        ledger.cursor %= message.allowance;
        emit Pledged(message.owner, message.arbiter, message.floor, message.allowance, message.notice);
    }

    function enrol(Enrolment calldata message, bytes calldata signature) external {
        _requireSigned(message.owner, StakeMessages.hash(message), signature);
        _use(message.owner, message.nonce, message.expiry);
        enrolled[message.owner][message.provider] = message.enrolled;
        emit Enrolled(message.owner, message.provider, message.enrolled);
    }

    function unstake(Unstaking calldata message, bytes calldata signature) external {
        (address owner, address arbiter) = (message.owner, message.arbiter);
        _requireSigned(owner, StakeMessages.hash(message), signature);
        _use(owner, message.nonce, message.expiry);
        Ledger storage ledger = ledgers[owner][arbiter];
        require(ledger.balance != 0, NothingToLeave());

        ledger.leaving = Math.min(message.amount, ledger.balance).toUint56();
        // A second back, since leaving works after it and a notice of zero must not wait.
        ledger.noticeEnd = (_now() + ledger.notice - 1).toUint40();
        (,, ledger.locksEnd) = ledger.survey();
        uint64 leavesAfter = _leavesAfter(ledger);
        emit Leaving(owner, arbiter, ledger.leaving, leavesAfter);
        if (ledger.leaving != 0 && _now() > leavesAfter) depart(owner, arbiter);
    }

    function depart(address owner, address arbiter) public {
        Ledger storage ledger = ledgers[owner][arbiter];
        uint64 leavesAfter = _leavesAfter(ledger);
        require(_now() > leavesAfter, IEscrow.TooEarly(leavesAfter));
        ledger.sweep();
        uint56 amount = Math.min(ledger.leaving, ledger.balance - ledger.locked).toUint56();
        require(amount != 0, NothingToLeave());

        (ledger.balance, ledger.leaving) = (ledger.balance - amount, 0);
        emit Left(owner, arbiter, amount);
        _pay(owner, amount);
    }

    function release(address owner, address arbiter, bytes32[] calldata ids) external {
        Ledger storage ledger = ledgers[owner][arbiter];
        uint256 released = 0;
        for (uint256 i = 0; i < ids.length; i++) {
            (bool isLocked, uint256 index) = ledger.find(ids[i]);
            uint256 windowEnd = ESCROW.revocableUntil(ids[i]);
            if (isLocked && !ledger.places[index].isChallenged() && windowEnd != 0 && _now() > windowEnd) {
                released += ledger.unlock(ids[i]);
            }
        }
        require(released != 0, NothingToRelease());
    }

    function cover(
        address owner,
        address arbiter,
        address provider,
        bytes32 id,
        uint256 amount,
        uint256 until
    ) external {
        if (msg.sender != address(ESCROW)) revert NotAllowed(msg.sender);
        if (provider != owner) require(enrolled[owner][provider], NotEnrolled(owner, provider));
        ledgers[owner][arbiter].lock(id, amount, until);
    }

    function unlock(address owner, address arbiter, bytes32 id) external {
        if (msg.sender != address(ESCROW)) _requireRules();
        ledgers[owner][arbiter].unlock(id);
    }

    function extend(address owner, address arbiter, bytes32 id, uint256 until) external {
        _requireCase(until);
        Ledger storage ledger = ledgers[owner][arbiter];
        (bool isLocked, uint256 index) = ledger.find(id);
        if (!isLocked || ledger.places[index].isChallenged()) return;
        ledger.places[index] = ledger.places[index].challengedUntil(until);
        if (until > ledger.locksEnd) ledger.locksEnd = until.toUint40();
    }

    function detain(address owner, address arbiter, uint256 until) external {
        _requireCase(until);
        Ledger storage ledger = ledgers[owner][arbiter];
        if (ledger.balance != 0 && until > ledger.casesEnd) ledger.casesEnd = until.toUint40();
    }

    function clawBack(address owner, address arbiter, bytes32 id, uint256 amount)
        external
        returns (uint256 taken)
    {
        _requireRules();
        Ledger storage ledger = ledgers[owner][arbiter];
        taken = Math.min(amount, ledger.unlock(id));
        _seize(ledger, taken);
        emit ClawedBack(owner, arbiter, id, taken);
    }

    function slash(address owner, address arbiter, bytes32 id) external returns (uint256 taken) {
        _requireRules();
        Ledger storage ledger = ledgers[owner][arbiter];
        ledger.sweep();
        taken = ledger.balance - ledger.locked;
        _seize(ledger, taken);
        emit Slashed(owner, arbiter, id, taken);
    }

    function award(address to, uint256 amount) external {
        require(amount <= seized[msg.sender], NotAllowed(msg.sender));
        seized[msg.sender] -= amount;
        _pay(to, amount);
    }

    function pot(address owner, address arbiter) external view returns (Pot memory) {
        Ledger storage ledger = ledgers[owner][arbiter];
        (uint8 open, uint256 locked,) = ledger.survey();
        return Pot({
            balance: ledger.balance,
            locked: locked,
            floor: ledger.floor,
            leaving: ledger.leaving,
            leavesAfter: _leavesAfter(ledger),
            notice: ledger.notice,
            allowance: ledger.allowance,
            open: open
        });
    }

    function locks(address owner, address arbiter) external view returns (Lock[] memory) {
        return ledgers[owner][arbiter].list();
    }

    /// A request to leave shrinks with the pot, or stake that is added later could leave on its notice.
    function _seize(Ledger storage ledger, uint256 amount) private {
        ledger.balance -= amount.toUint56();
        ledger.leaving = Math.min(ledger.leaving, ledger.balance).toUint56();
        seized[msg.sender] += amount;
    }

    /// Locks that were made after the request do not hold it up, and those that ended early no longer do.
    function _leavesAfter(Ledger storage ledger) private view returns (uint64) {
        if (ledger.leaving == 0) return 0;
        (,, uint40 lastLockEnd) = ledger.survey();
        uint256 asVerifier = Math.max(ledger.noticeEnd, ledger.casesEnd);
        return Math.max(asVerifier, Math.min(ledger.locksEnd, lastLockEnd)).toUint64();
    }

    function _use(address owner, uint64 nonce, uint64 expiry) private {
        require(_now() <= expiry, IPrepaid.MessageExpired(expiry));
        require(nonce > lastNonce[owner], IPrepaid.StaleNonce(lastNonce[owner]));
        // The greatest nonce would lock the stake in. This bound leaves room for more in every new second.
        require(nonce <= _now() << 32, InvalidStake("nonce"));
        lastNonce[owner] = nonce;
    }

    function _requireCase(uint256 until) private view {
        _requireRules();
        require(until <= _now() + CASE_TIME_MAX, InvalidStake("until"));
    }

    function _requireRules() private view {
        require(mayRule(msg.sender), NotAllowed(msg.sender));
    }

    function _requireSigned(address owner, bytes32 message, bytes calldata signature) private view {
        require(Signatures.agrees(owner, msg.sender, _digest(message), signature), IEscrow.NotSignedBy(owner));
    }

    function _digest(bytes32 message) private view returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, message);
    }
}
