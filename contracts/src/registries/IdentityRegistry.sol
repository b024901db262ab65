// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {ERC721} from "@openzeppelin/contracts/token/ERC721/ERC721.sol";
import {ERC721URIStorage} from "@openzeppelin/contracts/token/ERC721/extensions/ERC721URIStorage.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";

import {Signatures} from "../Signatures.sol";

/// ERC-8004's identities, for a chain that lacks the canonical registry. It has no owner and holds no money.
contract IdentityRegistry is ERC721URIStorage, EIP712 {
    struct MetadataEntry {
        string metadataKey;
        bytes metadataValue;
    }

    string private constant WALLET_KEY = "agentWallet";
    uint256 private constant PROOF_TIME_MAX = 5 minutes;
    bytes32 private constant WALLET_PROOF =
        keccak256("AgentWalletSet(uint256 agentId,address newWallet,address owner,uint256 deadline)");

    uint256 private _count;
    mapping(uint256 agentId => mapping(string metadataKey => bytes)) public getMetadata;

    event Registered(uint256 indexed agentId, string agentURI, address indexed owner);
    event URIUpdated(uint256 indexed agentId, string newURI, address indexed updatedBy);
    event MetadataSet(
        uint256 indexed agentId, string indexed indexedMetadataKey, string metadataKey, bytes metadataValue
    );

    error ReservedKey();
    error DeadlineOutOfRange(uint256 deadline);
    error NotProven(address wallet);

    constructor() ERC721("AgentIdentity", "AGENT") EIP712("ERC8004IdentityRegistry", "1") {}

    function register() external returns (uint256 agentId) {
        return _register("", new MetadataEntry[](0));
    }

    function register(string calldata agentURI) external returns (uint256 agentId) {
        return _register(agentURI, new MetadataEntry[](0));
    }

    function register(string calldata agentURI, MetadataEntry[] calldata metadata)
        external
        returns (uint256 agentId)
    {
        return _register(agentURI, metadata);
    }

    function setAgentURI(uint256 agentId, string calldata newURI) external {
        _requireController(agentId);
        _setTokenURI(agentId, newURI);
        emit URIUpdated(agentId, newURI, msg.sender);
    }

    function setMetadata(uint256 agentId, string calldata metadataKey, bytes calldata metadataValue)
        external
    {
        _requireController(agentId);
        _describe(agentId, metadataKey, metadataValue);
    }

    /// `signature` is the new wallet's, so that nobody can claim another's.
    function setAgentWallet(uint256 agentId, address newWallet, uint256 deadline, bytes calldata signature)
        external
    {
        _requireController(agentId);
        // forge-lint: disable-next-line(block-timestamp)
        bool isTimely = block.timestamp <= deadline && deadline <= block.timestamp + PROOF_TIME_MAX;
        require(isTimely, DeadlineOutOfRange(deadline));
        bytes32 proof = keccak256(abi.encode(WALLET_PROOF, agentId, newWallet, ownerOf(agentId), deadline));
        require(
            Signatures.agrees(newWallet, msg.sender, _hashTypedDataV4(proof), signature), NotProven(newWallet)
        );
        _store(agentId, WALLET_KEY, abi.encodePacked(newWallet));
    }

    function unsetAgentWallet(uint256 agentId) external {
        _requireController(agentId);
        _store(agentId, WALLET_KEY, "");
    }

    function getAgentWallet(uint256 agentId) external view returns (address) {
        return address(bytes20(getMetadata[agentId][WALLET_KEY]));
    }

    /// Reverts for an agent that does not exist.
    function isAuthorizedOrOwner(address spender, uint256 agentId) external view returns (bool) {
        return _isAuthorized(ownerOf(agentId), spender, agentId);
    }

    /// A sold agent must not go on paying its seller.
    function _update(address to, uint256 tokenId, address auth) internal override returns (address from) {
        from = super._update(to, tokenId, auth);
        if (from != address(0)) _store(tokenId, WALLET_KEY, "");
    }

    /// The caller asked for the token, so it is not asked whether it can hold one.
    function _register(string memory agentURI, MetadataEntry[] memory metadata)
        private
        returns (uint256 agentId)
    {
        agentId = _count++;
        _mint(msg.sender, agentId);
        _setTokenURI(agentId, agentURI);
        emit Registered(agentId, agentURI, msg.sender);
        _store(agentId, WALLET_KEY, abi.encodePacked(msg.sender));
        for (uint256 i = 0; i < metadata.length; i++) {
            _describe(agentId, metadata[i].metadataKey, metadata[i].metadataValue);
        }
    }

    function _describe(uint256 agentId, string memory key, bytes memory value) private {
        require(keccak256(bytes(key)) != keccak256(bytes(WALLET_KEY)), ReservedKey());
        _store(agentId, key, value);
    }

    function _store(uint256 agentId, string memory key, bytes memory value) private {
        getMetadata[agentId][key] = value;
        emit MetadataSet(agentId, key, key, value);
    }

    function _requireController(uint256 agentId) private view {
        _checkAuthorized(_ownerOf(agentId), msg.sender, agentId);
    }
}
