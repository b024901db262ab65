// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {IEscrow} from "./interfaces/IEscrow.sol";
import {IReserve} from "./interfaces/IReserve.sol";
import {IVault} from "./interfaces/IVault.sol";

/// The reserve. `IReserve` documents it.
contract Reserve is IReserve {
    using SafeERC20 for IERC20;

    IERC20 public immutable TOKEN;
    uint256 public immutable DAILY_CAP;

    address private founder = msg.sender;
    IVault public vault;
    mapping(address account => uint256) public awarded;
    mapping(bytes32 id => bool) private repaid;
    mapping(uint256 day => uint256) private granted;

    constructor(IERC20 token, uint256 dailyCap) {
        TOKEN = token;
        DAILY_CAP = dailyCap;
    }

    function serve(address chosen) external {
        require(msg.sender == founder, NotAllowed(msg.sender));
        delete founder;
        vault = IVault(chosen);
    }

    function repay(bytes32 id, address to, uint256 shortfall, uint256 putIn)
        external
        returns (uint256 amount)
    {
        require(vault.mayRule(msg.sender), NotAllowed(msg.sender));
        require(!repaid[id], AlreadyRepaid(id));
        repaid[id] = true;
        amount = Math.min(shortfall, putIn);
        awarded[to] += amount;
        emit Repaid(id, to, amount);
    }

    function grant(address to, uint256 amount) external {
        require(msg.sender == vault.administrator(), NotAllowed(msg.sender));
        require(to != address(0) && to != address(this), IEscrow.InvalidPayee(to));
        require(amount <= leftToday(), DailyCapExceeded(leftToday()));
        granted[_today()] += amount;
        awarded[to] += amount;
        emit Granted(to, amount);
    }

    function claim(address account) external {
        uint256 amount = Math.min(awarded[account], TOKEN.balanceOf(address(this)));
        require(amount != 0, NothingToClaim(account));
        awarded[account] -= amount;
        emit Claimed(account, amount);
        TOKEN.safeTransfer(account, amount);
    }

    function leftToday() public view returns (uint256) {
        return DAILY_CAP - granted[_today()];
    }

    function _today() private view returns (uint256) {
        return block.timestamp / 1 days;
    }
}
