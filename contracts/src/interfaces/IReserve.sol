// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// Repays what a ruling could not recover. It is fed by plain transfers: a share of each price, and of each slash.
/// It only notes awards; their owners pull them, as far as its balance goes.
interface IReserve {
    event Repaid(bytes32 indexed jobId, address indexed account, uint256 amount);
    event Granted(address indexed account, uint256 amount);
    event Claimed(address indexed account, uint256 amount);

    error NotAllowed(address caller);
    error AlreadyRepaid(bytes32 jobId);
    error DailyCapExceeded(uint256 left);
    error NothingToClaim(address account);

    /// Names the vault whose rules and administrator it obeys. Only its deployer can, once.
    function serve(address vault) external;

    /// For the rules, once for a job: awards `shortfall`, but no more than that job and its slash `putIn`. One person
    /// can play every role in a job, and must not gain by it.
    function repay(bytes32 id, address to, uint256 shortfall, uint256 putIn) external returns (uint256 amount);

    /// For the administrator, up to the cap in each UTC day.
    function grant(address to, uint256 amount) external;

    /// Sends `account` its awards, or as much of them as there is. Anyone may call it.
    function claim(address account) external;

    function awarded(address account) external view returns (uint256);

    function leftToday() external view returns (uint256);
}
