// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// The keys that decide a challenge. The last 20 bytes of `keccak256(abi.encode(panel))` are its address, which terms
/// name as their arbiter. So a panel never changes.
struct Panel {
    /// 1 to 15, in rising order.
    address[] members;
    /// Each member's X25519 key, to which evidence is sealed.
    bytes32[] sealingKeys;
    /// How many must sign a ruling: more than half, so that two groups cannot rule both ways.
    uint8 threshold;
    /// From a challenge to the last second for its ruling: 1 hour to 30 days. Evidence is due halfway.
    uint32 rulingTime;
    /// The least bond for a challenge or a hold. It is not zero.
    uint128 bondMin;
}

/// Tells who is behind an arbiter's address. Anyone may register a panel, and being here vouches for nothing.
interface IArbiters {
    event Registered(address indexed arbiter);

    error InvalidPanel(string field);
    error AlreadyRegistered(address arbiter);
    error UnknownArbiter(address arbiter);

    function register(Panel calldata members) external returns (address arbiter);

    function panel(address arbiter) external view returns (Panel memory);
}
