// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

import {IAgents, Registry} from "./Registry.sol";

/// ERC-8004's validations, for a chain that lacks the canonical registry.
contract ValidationRegistry is Registry {
    struct Validation {
        address validator;
        uint8 response;
        bool isAnswered;
        uint256 agentId;
        bytes32 responseHash;
        uint256 lastUpdate;
        string tag;
    }

    uint8 private constant RESPONSE_MAX = 100;

    mapping(bytes32 requestHash => Validation) private _validations;
    mapping(uint256 agentId => bytes32[]) private _ofAgent;
    mapping(address validator => bytes32[]) private _ofValidator;

    event ValidationRequest(
        address indexed validatorAddress,
        uint256 indexed agentId,
        string requestURI,
        bytes32 indexed requestHash
    );
    event ValidationResponse(
        address indexed validatorAddress,
        uint256 indexed agentId,
        bytes32 indexed requestHash,
        uint8 response,
        string responseURI,
        bytes32 responseHash,
        string tag
    );

    error NotController(uint256 agentId);
    error NoValidator();
    error AlreadyRequested(bytes32 requestHash);
    error NotRequested(bytes32 requestHash);
    error NotValidator(address validator);
    error ResponseOutOfRange(uint8 response);

    constructor(IAgents agents) Registry(agents) {}

    function validationRequest(
        address validatorAddress,
        uint256 agentId,
        string calldata requestURI,
        bytes32 requestHash
    ) external {
        Validation storage validation = _validations[requestHash];
        require(_controls(agentId), NotController(agentId));
        require(validatorAddress != address(0), NoValidator());
        require(validation.validator == address(0), AlreadyRequested(requestHash));
        (validation.validator, validation.agentId) = (validatorAddress, agentId);
        validation.lastUpdate = block.timestamp;
        _ofAgent[agentId].push(requestHash);
        _ofValidator[validatorAddress].push(requestHash);
        emit ValidationRequest(validatorAddress, agentId, requestURI, requestHash);
    }

    /// A later response takes the place of an earlier one.
    function validationResponse(
        bytes32 requestHash,
        uint8 response,
        string calldata responseURI,
        bytes32 responseHash,
        string calldata tag
    ) external {
        Validation storage validation = _requested(requestHash);
        require(msg.sender == validation.validator, NotValidator(validation.validator));
        require(response <= RESPONSE_MAX, ResponseOutOfRange(response));
        (validation.response, validation.responseHash, validation.tag) = (response, responseHash, tag);
        (validation.isAnswered, validation.lastUpdate) = (true, block.timestamp);
        emit ValidationResponse(
            msg.sender, validation.agentId, requestHash, response, responseURI, responseHash, tag
        );
    }

    function getValidationStatus(bytes32 requestHash)
        external
        view
        returns (
            address validatorAddress,
            uint256 agentId,
            uint8 response,
            bytes32 responseHash,
            string memory tag,
            uint256 lastUpdate
        )
    {
        Validation storage it = _requested(requestHash);
        return (it.validator, it.agentId, it.response, it.responseHash, it.tag, it.lastUpdate);
    }

    /// Of those that have a response. No `validatorAddresses` means all.
    function getSummary(uint256 agentId, address[] calldata validatorAddresses, string calldata tag)
        external
        view
        returns (uint64 count, uint8 avgResponse)
    {
        bytes32[] storage requests = _ofAgent[agentId];
        uint256 sum = 0;
        for (uint256 i = 0; i < requests.length; i++) {
            Validation storage it = _validations[requests[i]];
            if (it.isAnswered && _fits(validatorAddresses, it.validator) && _fits(tag, it.tag)) {
                count++;
                sum += it.response;
            }
        }
        if (count > 0) avgResponse = SafeCast.toUint8(sum / count);
    }

    function getAgentValidations(uint256 agentId) external view returns (bytes32[] memory) {
        return _ofAgent[agentId];
    }

    function getValidatorRequests(address validatorAddress) external view returns (bytes32[] memory) {
        return _ofValidator[validatorAddress];
    }

    function _requested(bytes32 requestHash) private view returns (Validation storage validation) {
        validation = _validations[requestHash];
        require(validation.validator != address(0), NotRequested(requestHash));
    }
}
