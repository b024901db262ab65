// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {Ownable, Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Deposits} from "../Deposits.sol";
import {IAuthorizedToken} from "../interfaces/IAuthorizedToken.sol";
import {IEscrow} from "../interfaces/IEscrow.sol";
import {IPayer} from "../interfaces/IPayer.sol";
import {ITribunal, Judge} from "../interfaces/ITribunal.sol";
import {AMOUNT_MAX, CASE_TIME_MAX} from "../Limits.sol";
import {Payer} from "../Payer.sol";

/// Who the judges are, and which of the tribunal's money is theirs. `ITribunal` documents it.
abstract contract Roster is ITribunal, Payer, Ownable2Step {
    uint256 private constant JUDGES_MAX = 24;
    uint8 private constant WEIGHT_MIN = 50;
    uint8 private constant WEIGHT_MAX = 150;

    uint256 public immutable STAKE_MIN;

    mapping(address account => Judge) internal judges;
    address[] internal admitted;
    /// Stakes, bonds and credits.
    uint256 internal committed;

    constructor(IAuthorizedToken token, address keeper, uint256 stakeMin) Payer(token) Ownable(keeper) {
        STAKE_MIN = stakeMin;
    }

    function admit(address account, bytes16 vendor, uint8 weight) external onlyOwner {
        require(weight == 0 || (weight >= WEIGHT_MIN && weight <= WEIGHT_MAX), InvalidJudge("weight"));
        require(vendor != 0 && account != address(0), InvalidJudge("vendor"));
        if (weight == 0) _dismiss(account);
        else if (judges[account].weight == 0) admitted.push(account);
        require(admitted.length <= JUDGES_MAX, InvalidJudge("count"));
        (judges[account].vendor, judges[account].weight) = (vendor, weight);
        emit JudgeChanged(account, judges[account]);
    }

    function stake(uint64 amount, uint64 validBefore, bytes32 nonce, bytes calldata authorization) external {
        Judge storage held = judges[msg.sender];
        require(held.weight != 0, InvalidJudge("judge"));
        require(held.stake + amount <= AMOUNT_MAX, InvalidJudge("stake"));
        (held.stake, held.leavesAt) = (held.stake + amount, 0);
        committed += amount;
        emit JudgeChanged(msg.sender, held);
        _take(msg.sender, amount, validBefore, nonce, authorization);
    }

    function resign() external {
        Judge storage held = judges[msg.sender];
        uint256 amount = 0;
        require(held.stake != 0, NothingOwed(msg.sender));
        if (held.leavesAt == 0) {
            held.leavesAt = SafeCast.toUint40(_now() + CASE_TIME_MAX + 1 days);
        } else {
            require(_now() > held.leavesAt, IEscrow.TooEarly(held.leavesAt));
            (amount, held.stake) = (held.stake, 0);
        }
        emit JudgeChanged(msg.sender, held);
        _release(msg.sender, amount);
    }

    function withdraw(address account) public override(IPayer, Payer) {
        committed -= owed[account];
        super.withdraw(account);
    }

    function judge(address account) external view returns (Judge memory) {
        return judges[account];
    }

    function roster() external view returns (address[] memory) {
        return admitted;
    }

    function pool() public view returns (uint256) {
        return Deposits.held(TOKEN) - committed;
    }

    function _dismiss(address account) private {
        uint256 count = admitted.length;
        for (uint256 i = 0; i < count; i++) {
            if (admitted[i] != account) continue;
            admitted[i] = admitted[count - 1];
            return admitted.pop();
        }
    }

    /// Everything is paid as a credit, so that no account that the token blocks can hold up a ruling.
    function _release(address account, uint256 amount) internal {
        owed[account] += amount;
        if (amount != 0) emit Credited(account, amount);
    }

    function _now() internal view returns (uint256) {
        return block.timestamp;
    }
}
