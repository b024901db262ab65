// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Clones} from "@openzeppelin/contracts/proxy/Clones.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Calendar} from "./Calendar.sol";
import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";
import {Acceptance, IEscrow, Terms} from "./interfaces/IEscrow.sol";
import {Allowance, Grant, IPrepaid, Reclaim, Spender} from "./interfaces/IPrepaid.sol";
import {Messages} from "./Messages.sol";
import {Purse} from "./Purse.sol";
import {Signatures} from "./Signatures.sol";

/// Prepaid balances for one escrow, which creates it. `IPrepaid` documents it.
contract Prepaid is IPrepaid {
    IEscrow private immutable ESCROW = IEscrow(msg.sender);
    address private immutable PURSE_CODE = address(new Purse());
    IAuthorizedToken private immutable TOKEN;
    bytes32 private immutable DOMAIN_SEPARATOR;

    mapping(address owner => mapping(address delegate => Allowance)) private allowances;
    mapping(address owner => mapping(uint64 nonce => bool)) private reclaimed;
    mapping(address purse => address) private owners;
    mapping(bytes32 id => address) public delegateOf;
    /// The token's digest of the one payment that a purse lets pass. It names that purse, the escrow and the job.
    bytes32 private transient payment;

    constructor(IAuthorizedToken token, bytes32 domainSeparator) {
        TOKEN = token;
        DOMAIN_SEPARATOR = domainSeparator;
    }

    function grant(Grant calldata message, bytes calldata signature) external {
        (address owner, address delegate) = (message.owner, message.delegate);
        require(delegate != address(0) && delegate != owner, InvalidDelegate(delegate));
        require(_now() <= message.expiry, MessageExpired(message.expiry));
        _requireSigned(owner, Messages.hash(message), signature);
        Allowance storage held = allowances[owner][delegate];
        bool revokes = _isDelegate(owner, delegate) && (message.dailyCap == 0 || message.monthlyCap == 0);
        require(
            message.nonce > held.nonce || (revokes && message.nonce == held.nonce), StaleNonce(held.nonce)
        );

        (held.dailyCap, held.monthlyCap, held.nonce) = (message.dailyCap, message.monthlyCap, message.nonce);
        emit Granted(owner, delegate, message.dailyCap, message.monthlyCap);
    }

    function reclaim(Reclaim calldata message, bytes calldata signature) external {
        address owner = message.owner;
        require(_now() <= message.expiry, MessageExpired(message.expiry));
        _requireSigned(owner, Messages.hash(message), signature);
        require(!reclaimed[owner][message.nonce], StaleNonce(message.nonce));
        reclaimed[owner][message.nonce] = true;

        address purse = _open(owner);
        // With an exact amount, a delegate could foil this by spending one unit first.
        uint256 amount = Math.min(message.amount, TOKEN.balanceOf(purse));
        require(amount != 0, NothingPrepaid(owner));
        emit Reclaimed(owner, amount);
        Purse(purse).pay(TOKEN, owner, amount);
    }

    function spend(Terms calldata terms, Spender calldata spender) external {
        payment = _charge(terms, spender);
        ESCROW.fund(terms, "");
        payment = 0;
    }

    function spendAndAccept(
        Terms calldata terms,
        Spender calldata spender,
        Acceptance calldata acceptance,
        bytes calldata signature
    ) external {
        // The escrow takes its caller's word in place of a signature.
        require(acceptance.provider != address(this), IEscrow.NotSignedBy(address(this)));
        payment = _charge(terms, spender);
        ESCROW.fundAndAccept(terms, "", acceptance, signature);
        payment = 0;
    }

    function draw(bytes32 purpose, uint256 amount, Spender calldata spender)
        external
        returns (address purse)
    {
        bytes32 message = Messages.drawing(spender.owner, msg.sender, purpose, amount);
        purse = _allow(_digest(message), message, amount, spender);
        Purse(purse).pay(TOKEN, msg.sender, amount);
    }

    function agreesForBuyer(
        bytes32 id,
        address buyer,
        address sender,
        bytes32 digest,
        bytes calldata signature
    ) external view returns (bool) {
        (address owner, address delegate) = (owners[buyer], delegateOf[id]);
        if (owner == address(0)) return false;
        if (_isDelegate(owner, delegate) && Signatures.isByKey(delegate, digest, signature)) {
            return true;
        }
        return Signatures.agrees(owner, sender, digest, signature);
    }

    function isPaying(bytes32 digest) external view returns (bool) {
        return digest != 0 && digest == payment;
    }

    function allowance(address owner, address delegate) public view returns (Allowance memory held) {
        held = allowances[owner][delegate];
        if (Calendar.day(held.lastSpentAt) != Calendar.day(_now())) held.spentToday = 0;
        if (Calendar.month(held.lastSpentAt) != Calendar.month(_now())) held.spentThisMonth = 0;
    }

    function purseOf(address owner) public view returns (address) {
        return Clones.predictDeterministicAddress(PURSE_CODE, _salt(owner));
    }

    /// Returns the digest that the token will ask the purse about.
    function _charge(Terms calldata terms, Spender calldata spender) private returns (bytes32) {
        bytes32 id = _digest(Messages.hash(terms));
        uint256 deposit = terms.price + uint256(terms.verifierFee) * terms.attempts;
        address purse = _allow(id, Messages.spending(id), deposit, spender);
        require(terms.buyer == purse, WrongBuyer(purse));
        bytes32 message = Messages.payment(purse, address(ESCROW), deposit, terms.deadline, id);
        return MessageHashUtils.toTypedDataHash(TOKEN.DOMAIN_SEPARATOR(), message);
    }

    /// Checks and records a spending, once for each `id`. Returns the purse.
    function _allow(bytes32 id, bytes32 message, uint256 amount, Spender calldata spender)
        private
        returns (address)
    {
        (address owner, address delegate) = (spender.owner, spender.delegate);
        // A retry should hear that the job exists, not that it is over a cap.
        if (delegateOf[id] != address(0)) revert IEscrow.WrongState(id, ESCROW.job(id).state);
        if (delegate == owner) {
            _requireSigned(owner, message, spender.signature);
        } else {
            bool signed = Signatures.isByKey(delegate, _digest(message), spender.signature);
            require(signed, IEscrow.NotSignedBy(delegate));
            _count(owner, delegate, amount);
        }
        delegateOf[id] = delegate;
        emit Spent(owner, delegate, id, amount);
        return _open(owner);
    }

    function _count(address owner, address delegate, uint256 deposit) private {
        require(_isDelegate(owner, delegate), NotDelegate(owner, delegate));
        Allowance memory held = allowance(owner, delegate);
        (uint256 today, uint256 thisMonth) = (held.spentToday + deposit, held.spentThisMonth + deposit);
        require(
            thisMonth <= held.monthlyCap, MonthlyCapExceeded(held.monthlyCap, held.spentThisMonth, deposit)
        );
        require(today <= held.dailyCap, DailyCapExceeded(held.dailyCap, held.spentToday, deposit));
        (held.spentToday, held.spentThisMonth) = (SafeCast.toUint128(today), SafeCast.toUint128(thisMonth));
        held.lastSpentAt = SafeCast.toUint64(_now());
        allowances[owner][delegate] = held;
    }

    /// Creates the owner's purse if need be, and brings in refunds that the token once refused.
    function _open(address owner) private returns (address purse) {
        purse = purseOf(owner);
        if (purse.code.length == 0) owners[Clones.cloneDeterministic(PURSE_CODE, _salt(owner))] = owner;
        // While the token blocks the escrow, what is in the purse must still come out.
        if (ESCROW.owed(purse) != 0) try ESCROW.withdraw(purse) {} catch {}
    }

    function _isDelegate(address owner, address delegate) private view returns (bool) {
        Allowance storage held = allowances[owner][delegate];
        return held.dailyCap != 0 && held.monthlyCap != 0;
    }

    function _requireSigned(address signer, bytes32 message, bytes calldata signature) private view {
        require(
            Signatures.agrees(signer, msg.sender, _digest(message), signature), IEscrow.NotSignedBy(signer)
        );
    }

    function _digest(bytes32 message) private view returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, message);
    }

    function _salt(address owner) private pure returns (bytes32) {
        return bytes32(uint256(uint160(owner)));
    }

    function _now() private view returns (uint256) {
        return block.timestamp;
    }
}
