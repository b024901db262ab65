// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IEscrow} from "./interfaces/IEscrow.sol";
import {IVault} from "./interfaces/IVault.sol";
import {CASE_TIME_MAX, DISPUTABLE_TIME_MAX} from "./Limits.sol";

/// Which contract's rulings the vault obeys, and how that changes.
abstract contract Succession is IVault {
    /// The longest that a job, or a request to leave, can hold stake.
    uint256 private constant EXIT_TIME_MAX = DISPUTABLE_TIME_MAX + CASE_TIME_MAX;
    /// Stakers have the difference to notice a proposal.
    uint256 private constant RULES_DELAY = EXIT_TIME_MAX + 10 days;

    IEscrow public immutable ESCROW = IEscrow(msg.sender);

    address public rules;
    address private founder;
    address private next;
    uint64 private nextFrom;
    address private former;
    uint64 private formerUntil;

    constructor(address deployer) {
        founder = deployer;
    }

    function found(address first) external {
        require(msg.sender == founder, NotAllowed(msg.sender));
        require(first.code.length != 0, NoRules());
        delete founder;
        _adopt(first);
    }

    function proposeRules(address proposed) external {
        require(msg.sender == administrator(), NotAllowed(msg.sender));
        require(rules != address(0) && (proposed == address(0) || proposed.code.length != 0), NoRules());
        (next, nextFrom) = (proposed, proposed == address(0) ? 0 : SafeCast.toUint64(_now() + RULES_DELAY));
        emit RulesProposed(proposed, nextFrom);
    }

    function adoptRules() external {
        require(next != address(0), NoRules());
        require(_now() >= nextFrom, IEscrow.TooEarly(nextFrom - 1));
        (former, formerUntil) = (rules, SafeCast.toUint64(_now() + EXIT_TIME_MAX));
        address adopted = next;
        (next, nextFrom) = (address(0), 0);
        _adopt(adopted);
    }

    function proposal() external view returns (address, uint64) {
        return (next, nextFrom);
    }

    function mayRule(address caller) public view returns (bool) {
        return caller == rules || (caller == former && _now() <= formerUntil);
    }

    function administrator() public view returns (address) {
        return Ownable(address(ESCROW)).owner();
    }

    function _adopt(address adopted) private {
        rules = adopted;
        emit RulesAdopted(adopted);
        ESCROW.followRules(adopted);
    }

    function _now() internal view returns (uint256) {
        return block.timestamp;
    }
}
