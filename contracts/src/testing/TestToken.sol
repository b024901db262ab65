// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

/// Worthless money that behaves as USDC does: six decimals, EIP-3009 by key or ERC-1271, a blocklist and a
/// pause. Its deployer mints, blocks and pauses.
contract TestToken is IERC20, EIP712 {
    /// As in USDC, the top bit of a balance's slot is the blocklist, which matters for gas figures.
    uint256 private constant BLOCKED = 1 << 255;

    bytes32 private constant TRANSFER_WITH_AUTHORIZATION_TYPEHASH = keccak256(
        "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,"
        "uint256 validBefore,bytes32 nonce)"
    );
    bytes32 private constant RECEIVE_WITH_AUTHORIZATION_TYPEHASH = keccak256(
        "ReceiveWithAuthorization(address from,address to,uint256 value,uint256 validAfter,"
        "uint256 validBefore,bytes32 nonce)"
    );
    bytes32 private constant CANCEL_AUTHORIZATION_TYPEHASH =
        keccak256("CancelAuthorization(address authorizer,bytes32 nonce)");

    address private immutable ISSUER = msg.sender;

    bool public paused;
    uint256 public totalSupply;
    mapping(address owner => mapping(address spender => uint256)) public allowance;
    mapping(address authorizer => mapping(bytes32 nonce => uint256)) private uses;
    mapping(address owner => uint256) private accounts;

    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);

    error NotIssuer();
    error TokenPaused();
    error AccountBlocked(address account);
    error ZeroAddress();
    error SupplyTooLarge();
    error InsufficientBalance(address account, uint256 balance, uint256 needed);
    error InsufficientAllowance(uint256 allowance, uint256 needed);
    error CallerNotPayee();
    error AuthorizationNotYetValid();
    error AuthorizationExpired();
    error AuthorizationSpent();
    error AuthorizationNotSigned();

    constructor() EIP712("Test USDC", "2") {}

    function mint(address to, uint256 value) external {
        require(msg.sender == ISSUER, NotIssuer());
        _requireUsable(to);
        totalSupply += value;
        require(totalSupply < BLOCKED, SupplyTooLarge());
        accounts[to] += value;
        emit Transfer(address(0), to, value);
    }

    function setBlocked(address account, bool blocked) external {
        require(msg.sender == ISSUER, NotIssuer());
        accounts[account] = blocked ? accounts[account] | BLOCKED : accounts[account] & ~BLOCKED;
    }

    function setPaused(bool value) external {
        require(msg.sender == ISSUER, NotIssuer());
        paused = value;
    }

    function approve(address spender, uint256 value) external returns (bool) {
        require(!paused, TokenPaused());
        allowance[msg.sender][spender] = value;
        emit Approval(msg.sender, spender, value);
        return true;
    }

    function transfer(address to, uint256 value) external returns (bool) {
        _transfer(msg.sender, to, value);
        return true;
    }

    function transferFrom(address from, address to, uint256 value) external returns (bool) {
        _requireUsable(msg.sender);
        uint256 allowed = allowance[from][msg.sender];
        require(value <= allowed, InsufficientAllowance(allowed, value));
        allowance[from][msg.sender] = allowed - value;
        _transfer(from, to, value);
        return true;
    }

    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        bytes calldata signature
    ) external {
        bytes32 digest = _authorize(
            TRANSFER_WITH_AUTHORIZATION_TYPEHASH, from, to, value, validAfter, validBefore, nonce
        );
        require(
            SignatureChecker.isValidSignatureNowCalldata(from, digest, signature), AuthorizationNotSigned()
        );
        _transfer(from, to, value);
    }

    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        uint8 v,
        bytes32 r,
        bytes32 s
    ) external {
        bytes32 digest = _authorize(
            TRANSFER_WITH_AUTHORIZATION_TYPEHASH, from, to, value, validAfter, validBefore, nonce
        );
        _requireSigned(from, digest, abi.encodePacked(r, s, v));
        _transfer(from, to, value);
    }

    function receiveWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        bytes calldata signature
    ) external {
        require(msg.sender == to, CallerNotPayee());
        bytes32 digest =
            _authorize(RECEIVE_WITH_AUTHORIZATION_TYPEHASH, from, to, value, validAfter, validBefore, nonce);
        require(
            SignatureChecker.isValidSignatureNowCalldata(from, digest, signature), AuthorizationNotSigned()
        );
        _transfer(from, to, value);
    }

    function receiveWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        uint8 v,
        bytes32 r,
        bytes32 s
    ) external {
        require(msg.sender == to, CallerNotPayee());
        bytes32 digest =
            _authorize(RECEIVE_WITH_AUTHORIZATION_TYPEHASH, from, to, value, validAfter, validBefore, nonce);
        _requireSigned(from, digest, abi.encodePacked(r, s, v));
        _transfer(from, to, value);
    }

    function cancelAuthorization(address authorizer, bytes32 nonce, bytes memory signature) public {
        require(!paused, TokenPaused());
        bytes32 message = keccak256(abi.encode(CANCEL_AUTHORIZATION_TYPEHASH, authorizer, nonce));
        _requireSigned(authorizer, _hashTypedDataV4(message), signature);
        _spend(authorizer, nonce);
        emit AuthorizationCanceled(authorizer, nonce);
    }

    function cancelAuthorization(address authorizer, bytes32 nonce, uint8 v, bytes32 r, bytes32 s) external {
        cancelAuthorization(authorizer, nonce, abi.encodePacked(r, s, v));
    }

    function DOMAIN_SEPARATOR() external view returns (bytes32) {
        return _domainSeparatorV4();
    }

    function version() external view returns (string memory) {
        return _EIP712Version();
    }

    function balanceOf(address account) external view returns (uint256) {
        return accounts[account] & ~BLOCKED;
    }

    /// True once a nonce is spent or cancelled.
    function authorizationState(address authorizer, bytes32 nonce) external view returns (bool) {
        return uses[authorizer][nonce] != 0;
    }

    function isBlacklisted(address account) external view returns (bool) {
        return accounts[account] >= BLOCKED;
    }

    function name() external view returns (string memory) {
        return _EIP712Name();
    }

    function symbol() external pure returns (string memory) {
        return "USDC";
    }

    function decimals() external pure returns (uint8) {
        return 6;
    }

    /// Spends the nonce of an authorization that is in force. Returns what `from` must have signed.
    function _authorize(
        bytes32 kind,
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce
    ) private returns (bytes32) {
        uint256 time = block.timestamp;
        require(time > validAfter, AuthorizationNotYetValid());
        require(time < validBefore, AuthorizationExpired());
        _spend(from, nonce);
        emit AuthorizationUsed(from, nonce);
        return _hashTypedDataV4(keccak256(abi.encode(kind, from, to, value, validAfter, validBefore, nonce)));
    }

    function _spend(address authorizer, bytes32 nonce) private {
        mapping(bytes32 => uint256) storage used = uses[authorizer];
        require(used[nonce] == 0, AuthorizationSpent());
        used[nonce] = 1;
    }

    /// As in USDC, a signer with code is asked through ERC-1271 alone, and ERC-6492 is not unwrapped.
    function _requireSigned(address signer, bytes32 digest, bytes memory signature) private view {
        require(SignatureChecker.isValidSignatureNow(signer, digest, signature), AuthorizationNotSigned());
    }

    function _transfer(address from, address to, uint256 value) private {
        require(!paused, TokenPaused());
        require(to != address(0), ZeroAddress());
        uint256 balance = accounts[from];
        require(balance < BLOCKED, AccountBlocked(from));
        require(value <= balance, InsufficientBalance(from, balance, value));
        // All balances together are the supply, which stays below the top bit.
        unchecked {
            accounts[from] = balance - value;
            balance = accounts[to];
            require(balance < BLOCKED, AccountBlocked(to));
            accounts[to] = balance + value;
        }
        emit Transfer(from, to, value);
    }

    function _requireUsable(address account) private view {
        require(!paused, TokenPaused());
        require(accounts[account] < BLOCKED, AccountBlocked(account));
    }
}
