// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";

import {IAgents, Registry} from "./Registry.sol";

/// ERC-8004's feedback, for a chain that lacks the canonical registry. Anyone can give some, so a reader names the
/// clients that it believes.
contract ReputationRegistry is Registry {
    struct Feedback {
        int128 value;
        uint8 valueDecimals;
        bool isRevoked;
        string tag1;
        string tag2;
        /// An entry for each response.
        address[] responders;
    }

    struct Place {
        address client;
        uint64 index;
    }

    uint8 private constant DECIMALS_MAX = 18;
    int128 private constant VALUE_MAX = 1e38;

    mapping(uint256 agentId => mapping(address client => Feedback[])) private _given;
    mapping(uint256 agentId => address[]) private _clients;

    event NewFeedback(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        int128 value,
        uint8 valueDecimals,
        string indexed indexedTag1,
        string tag1,
        string tag2,
        string endpoint,
        string feedbackURI,
        bytes32 feedbackHash
    );
    event FeedbackRevoked(
        uint256 indexed agentId, address indexed clientAddress, uint64 indexed feedbackIndex
    );
    event ResponseAppended(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        address indexed responder,
        string responseURI,
        bytes32 responseHash
    );

    error OwnAgent(uint256 agentId);
    error ValueOutOfRange(int128 value, uint8 valueDecimals);
    error NoSuchFeedback(uint64 feedbackIndex);
    error AlreadyRevoked(uint64 feedbackIndex);
    error EmptyResponse();
    error NoClients();

    constructor(IAgents agents) Registry(agents) {}

    function giveFeedback(
        uint256 agentId,
        int128 value,
        uint8 valueDecimals,
        string memory tag1,
        string memory tag2,
        string memory endpoint,
        string memory feedbackURI,
        bytes32 feedbackHash
    ) external {
        require(!_controls(agentId), OwnAgent(agentId));
        require(
            valueDecimals <= DECIMALS_MAX && -VALUE_MAX <= value && value <= VALUE_MAX,
            ValueOutOfRange(value, valueDecimals)
        );
        Feedback[] storage given = _given[agentId][msg.sender];
        if (given.length == 0) _clients[agentId].push(msg.sender);
        Feedback storage added = given.push();
        (added.value, added.valueDecimals, added.tag1, added.tag2) = (value, valueDecimals, tag1, tag2);
        uint64 index = getLastIndex(agentId, msg.sender);
        emit NewFeedback(
            agentId,
            msg.sender,
            index,
            value,
            valueDecimals,
            tag1,
            tag1,
            tag2,
            endpoint,
            feedbackURI,
            feedbackHash
        );
    }

    function revokeFeedback(uint256 agentId, uint64 feedbackIndex) external {
        Feedback storage feedback = _at(agentId, msg.sender, feedbackIndex);
        require(!feedback.isRevoked, AlreadyRevoked(feedbackIndex));
        feedback.isRevoked = true;
        emit FeedbackRevoked(agentId, msg.sender, feedbackIndex);
    }

    function appendResponse(
        uint256 agentId,
        address clientAddress,
        uint64 feedbackIndex,
        string calldata responseURI,
        bytes32 responseHash
    ) external {
        require(bytes(responseURI).length > 0, EmptyResponse());
        _at(agentId, clientAddress, feedbackIndex).responders.push(msg.sender);
        emit ResponseAppended(agentId, clientAddress, feedbackIndex, msg.sender, responseURI, responseHash);
    }

    /// The mean, rounded towards zero, with the decimals that most of the feedback has.
    function getSummary(
        uint256 agentId,
        address[] memory clientAddresses,
        string memory tag1,
        string memory tag2
    ) external view returns (uint64 count, int128 summaryValue, uint8 summaryValueDecimals) {
        require(clientAddresses.length > 0, NoClients());
        (Place[] memory places, uint256 found) = _find(agentId, clientAddresses, tag1, tag2, false);
        if (found == 0) return (0, 0, 0);
        uint256[] memory uses = new uint256[](DECIMALS_MAX + 1);
        int256 sum = 0;
        for (uint256 i = 0; i < found; i++) {
            Feedback storage feedback = _at(agentId, places[i].client, places[i].index);
            sum += feedback.value * _unit(feedback.valueDecimals);
            uses[feedback.valueDecimals]++;
        }
        for (uint8 decimals = 1; decimals <= DECIMALS_MAX; decimals++) {
            if (uses[decimals] > uses[summaryValueDecimals]) summaryValueDecimals = decimals;
        }
        int256 mean = sum / (SafeCast.toInt256(found) * _unit(summaryValueDecimals));
        return (SafeCast.toUint64(found), SafeCast.toInt128(mean), summaryValueDecimals);
    }

    function readFeedback(uint256 agentId, address clientAddress, uint64 feedbackIndex)
        external
        view
        returns (int128 value, uint8 valueDecimals, string memory tag1, string memory tag2, bool isRevoked)
    {
        Feedback storage feedback = _at(agentId, clientAddress, feedbackIndex);
        return (feedback.value, feedback.valueDecimals, feedback.tag1, feedback.tag2, feedback.isRevoked);
    }

    /// No `clientAddresses` means all.
    function readAllFeedback(
        uint256 agentId,
        address[] memory clientAddresses,
        string memory tag1,
        string memory tag2,
        bool includeRevoked
    )
        external
        view
        returns (
            address[] memory clients,
            uint64[] memory feedbackIndexes,
            int128[] memory values,
            uint8[] memory valueDecimals,
            string[] memory tag1s,
            string[] memory tag2s,
            bool[] memory revokedStatuses
        )
    {
        if (clientAddresses.length == 0) clientAddresses = _clients[agentId];
        (Place[] memory places, uint256 found) = _find(agentId, clientAddresses, tag1, tag2, includeRevoked);
        (clients, feedbackIndexes) = (new address[](found), new uint64[](found));
        (values, valueDecimals, revokedStatuses) =
        (new int128[](found), new uint8[](found), new bool[](found));
        (tag1s, tag2s) = (new string[](found), new string[](found));
        for (uint256 i = 0; i < found; i++) {
            (clients[i], feedbackIndexes[i]) = (places[i].client, places[i].index);
            Feedback storage feedback = _at(agentId, clients[i], feedbackIndexes[i]);
            (values[i], valueDecimals[i]) = (feedback.value, feedback.valueDecimals);
            (tag1s[i], tag2s[i], revokedStatuses[i]) = (feedback.tag1, feedback.tag2, feedback.isRevoked);
        }
    }

    /// A zero client or index, and no `responders`, each mean all.
    function getResponseCount(
        uint256 agentId,
        address clientAddress,
        uint64 feedbackIndex,
        address[] calldata responders
    ) external view returns (uint64 count) {
        (Place[] memory places, uint256 found) = _find(agentId, _clients[agentId], "", "", true);
        for (uint256 i = 0; i < found; i++) {
            bool isAsked =
                places[i].client == clientAddress && (feedbackIndex == 0 || places[i].index == feedbackIndex);
            if (!isAsked && clientAddress != address(0)) continue;
            address[] storage responded = _at(agentId, places[i].client, places[i].index).responders;
            for (uint256 j = 0; j < responded.length; j++) {
                if (_fits(responders, responded[j])) count++;
            }
        }
    }

    function getClients(uint256 agentId) external view returns (address[] memory) {
        return _clients[agentId];
    }

    function getLastIndex(uint256 agentId, address clientAddress) public view returns (uint64) {
        return SafeCast.toUint64(_given[agentId][clientAddress].length);
    }

    /// The first `found` places are filled.
    function _find(
        uint256 agentId,
        address[] memory clients,
        string memory tag1,
        string memory tag2,
        bool takesRevoked
    ) private view returns (Place[] memory places, uint256 found) {
        uint256 most = 0;
        for (uint256 i = 0; i < clients.length; i++) {
            most += getLastIndex(agentId, clients[i]);
        }
        places = new Place[](most);
        for (uint256 i = 0; i < clients.length; i++) {
            for (uint64 index = 1; index <= getLastIndex(agentId, clients[i]); index++) {
                Feedback storage feedback = _at(agentId, clients[i], index);
                if (
                    (takesRevoked || !feedback.isRevoked) && _fits(tag1, feedback.tag1)
                        && _fits(tag2, feedback.tag2)
                ) {
                    places[found++] = Place({client: clients[i], index: index});
                }
            }
        }
    }

    function _at(uint256 agentId, address client, uint64 index) private view returns (Feedback storage) {
        Feedback[] storage given = _given[agentId][client];
        require(1 <= index && index <= given.length, NoSuchFeedback(index));
        return given[index - 1];
    }

    /// The last digit of a value with these decimals, in the finest unit.
    function _unit(uint8 decimals) private pure returns (int256) {
        return int256(10) ** (DECIMALS_MAX - decimals);
    }
}
