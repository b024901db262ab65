// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Deposits} from "./Deposits.sol";
import {IAuthorizedToken} from "./interfaces/IAuthorizedToken.sol";
import {IEscrow} from "./interfaces/IEscrow.sol";
import {IPayer} from "./interfaces/IPayer.sol";

/// How the escrow, the vault and the court take and pay the token.
abstract contract Payer is IPayer {
    using Deposits for IAuthorizedToken;
    using SafeERC20 for IAuthorizedToken;

    /// Several times what a USDC transfer needs.
    uint256 private constant PAYOUT_GAS_MIN = 250_000;

    IAuthorizedToken public immutable TOKEN;

    mapping(address account => uint256) public owed;

    constructor(IAuthorizedToken token) {
        TOKEN = token;
    }

    function withdraw(address account) public virtual {
        uint256 amount = owed[account];
        require(amount != 0, NothingOwed(account));
        delete owed[account];
        emit Withdrawn(account, amount);
        TOKEN.safeTransfer(account, amount);
    }

    /// Uses an EIP-3009 `ReceiveWithAuthorization`, and checks that the money arrived.
    function _take(address from, uint256 amount, uint256 validBefore, bytes32 nonce, bytes calldata signature)
        internal
    {
        uint256 held = TOKEN.held();
        TOKEN.pull(from, amount, validBefore, nonce, signature);
        unchecked {
            uint256 received = TOKEN.held() - held;
            require(received == amount, IEscrow.DepositMismatch(amount, received));
        }
    }

    function _pay(address account, uint256 amount) internal {
        if (amount == 0) return;
        uint256 gasOffered = gasleft();
        if (TOKEN.trySafeTransfer(account, amount)) return;
        // Running out of gas looks like a refusal, and the caller chooses the gas. What is left afterwards
        // proves nothing, since each proxy in front of the token keeps some back.
        require(gasOffered >= PAYOUT_GAS_MIN, NotEnoughGas(PAYOUT_GAS_MIN));
        owed[account] += amount;
        emit Credited(account, amount);
    }
}
