// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IArbiters, Panel} from "./interfaces/IArbiters.sol";
import {AMOUNT_MAX, CASE_TIME_MAX} from "./Limits.sol";

/// The register of panels. `IArbiters` documents it.
contract Arbiters is IArbiters {
    /// With the verifier, they fill an envelope's 16 recipients.
    uint256 private constant MEMBERS_MAX = 15;
    uint256 private constant RULING_TIME_MIN = 1 hours;

    mapping(address arbiter => Panel) private panels;

    function register(Panel calldata given) external returns (address arbiter) {
        uint256 count = given.members.length;
        require(count != 0 && count <= MEMBERS_MAX, InvalidPanel("members"));
        for (uint256 i = 0; i < count; i++) {
            require(given.members[i] > (i == 0 ? address(0) : given.members[i - 1]), InvalidPanel("members"));
        }
        require(given.sealingKeys.length == count, InvalidPanel("sealingKeys"));
        require(given.threshold > count / 2 && given.threshold <= count, InvalidPanel("threshold"));
        require(
            given.rulingTime >= RULING_TIME_MIN && given.rulingTime <= CASE_TIME_MAX,
            InvalidPanel("rulingTime")
        );
        require(given.bondMin != 0 && given.bondMin <= AMOUNT_MAX, InvalidPanel("bondMin"));

        arbiter = address(uint160(uint256(keccak256(abi.encode(given)))));
        require(panels[arbiter].threshold == 0, AlreadyRegistered(arbiter));
        panels[arbiter] = given;
        emit Registered(arbiter);
    }

    function panel(address arbiter) external view returns (Panel memory found) {
        found = panels[arbiter];
        require(found.threshold != 0, UnknownArbiter(arbiter));
    }
}
