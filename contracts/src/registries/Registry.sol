// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

interface IAgents {
    function isAuthorizedOrOwner(address spender, uint256 agentId) external view returns (bool);
}

/// What ERC-8004's two registries about agents have in common.
abstract contract Registry {
    IAgents private immutable AGENTS;

    constructor(IAgents agents) {
        AGENTS = agents;
    }

    function getIdentityRegistry() external view returns (address) {
        return address(AGENTS);
    }

    /// Reverts for an agent that does not exist.
    function _controls(uint256 agentId) internal view returns (bool) {
        return AGENTS.isAuthorizedOrOwner(msg.sender, agentId);
    }

    /// An empty filter takes all.
    function _fits(string memory filter, string memory tag) internal pure returns (bool) {
        return bytes(filter).length == 0 || keccak256(bytes(filter)) == keccak256(bytes(tag));
    }

    function _fits(address[] calldata filter, address account) internal pure returns (bool) {
        for (uint256 i = 0; i < filter.length; i++) {
            if (filter[i] == account) return true;
        }
        return filter.length == 0;
    }
}
