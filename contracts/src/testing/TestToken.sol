// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

/// Worthless money that behaves as USDC does: six decimals, EIP-3009 by key or ERC-1271, a blocklist and a
/// pause. Its deployer mints, blocks and pauses.
contract TestToken is ERC20, EIP712 {
    bytes32 public constant TRANSFER_WITH_AUTHORIZATION_TYPEHASH = keccak256(
        "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,"
        "uint256 validBefore,bytes32 nonce)"
    );
    bytes32 public constant RECEIVE_WITH_AUTHORIZATION_TYPEHASH = keccak256(
        "ReceiveWithAuthorization(address from,address to,uint256 value,uint256 validAfter,"
        "uint256 validBefore,bytes32 nonce)"
    );
    bytes32 public constant CANCEL_AUTHORIZATION_TYPEHASH =
        keccak256("CancelAuthorization(address authorizer,bytes32 nonce)");

    address public immutable ISSUER = msg.sender;

    bool public paused;
    mapping(address account => bool) public isBlacklisted;
    /// True once a nonce is spent or cancelled.
    mapping(address authorizer => mapping(bytes32 nonce => bool)) public authorizationState;

    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);

    error NotIssuer();
    error TokenPaused();
    error AccountBlocked(address account);
    error CallerNotPayee();
    error AuthorizationNotYetValid();
    error AuthorizationExpired();
    error AuthorizationSpent();
    error AuthorizationNotSigned();

    constructor() ERC20("Test USDC", "USDC") EIP712("Test USDC", "2") {}

    function mint(address to, uint256 value) external {
        require(msg.sender == ISSUER, NotIssuer());
        _mint(to, value);
    }

    function setBlocked(address account, bool blocked) external {
        require(msg.sender == ISSUER, NotIssuer());
        isBlacklisted[account] = blocked;
    }

    function setPaused(bool value) external {
        require(msg.sender == ISSUER, NotIssuer());
        paused = value;
    }

    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        bytes memory signature
    ) public {
        bytes32 kind = TRANSFER_WITH_AUTHORIZATION_TYPEHASH;
        _spend(from, nonce, abi.encode(kind, from, to, value, validAfter, validBefore, nonce), signature);
        _transferBetween(validAfter, validBefore, from, to, value, nonce);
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
        transferWithAuthorization(from, to, value, validAfter, validBefore, nonce, abi.encodePacked(r, s, v));
    }

    function receiveWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        bytes memory signature
    ) public {
        require(msg.sender == to, CallerNotPayee());
        bytes32 kind = RECEIVE_WITH_AUTHORIZATION_TYPEHASH;
        _spend(from, nonce, abi.encode(kind, from, to, value, validAfter, validBefore, nonce), signature);
        _transferBetween(validAfter, validBefore, from, to, value, nonce);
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
        receiveWithAuthorization(from, to, value, validAfter, validBefore, nonce, abi.encodePacked(r, s, v));
    }

    function cancelAuthorization(address authorizer, bytes32 nonce, bytes memory signature) public {
        require(!paused, TokenPaused());
        _spend(authorizer, nonce, abi.encode(CANCEL_AUTHORIZATION_TYPEHASH, authorizer, nonce), signature);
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

    function decimals() public pure override returns (uint8) {
        return 6;
    }

    /// As in USDC, a signer with code is asked through ERC-1271 alone, and ERC-6492 is not unwrapped.
    function _spend(address signer, bytes32 nonce, bytes memory message, bytes memory signature) private {
        require(!authorizationState[signer][nonce], AuthorizationSpent());
        bytes32 digest = _hashTypedDataV4(keccak256(message));
        require(SignatureChecker.isValidSignatureNow(signer, digest, signature), AuthorizationNotSigned());
        authorizationState[signer][nonce] = true;
    }

    function _transferBetween(
        uint256 validAfter,
        uint256 validBefore,
        address from,
        address to,
        uint256 value,
        bytes32 nonce
    ) private {
        uint256 time = block.timestamp;
        require(time > validAfter, AuthorizationNotYetValid());
        require(time < validBefore, AuthorizationExpired());
        emit AuthorizationUsed(from, nonce);
        _transfer(from, to, value);
    }

    function _update(address from, address to, uint256 value) internal override {
        require(!paused, TokenPaused());
        require(!isBlacklisted[from], AccountBlocked(from));
        require(!isBlacklisted[to], AccountBlocked(to));
        super._update(from, to, value);
    }
}
