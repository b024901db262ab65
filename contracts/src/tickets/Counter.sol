// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {Escrow} from "../Escrow.sol";
import {Payer} from "../Payer.sol";
import {Shares} from "../Shares.sol";

/// What batches and channels take over from their escrow: the token, the signing domain and who shares in a price.
abstract contract Counter is Payer {
    /// Sums that go out once at the end of a call.
    struct Dues {
        uint256 verifier;
        uint256 treasury;
        uint256 judges;
        uint256 reserve;
    }

    Escrow public immutable ESCROW;
    bytes32 private immutable DOMAIN_SEPARATOR;
    address private immutable TREASURY;
    address private immutable JUDGES;
    address private immutable RESERVE;

    constructor(Escrow escrow) Payer(escrow.TOKEN()) {
        (ESCROW, DOMAIN_SEPARATOR) = (escrow, escrow.DOMAIN_SEPARATOR());
        (TREASURY, JUDGES, RESERVE) = (escrow.TREASURY(), escrow.JUDGES(), escrow.RESERVE());
    }

    /// Pays the provider its part of a price, and adds the others to `dues`.
    function _divide(uint256 price, address provider, Dues memory dues) internal {
        (uint256 treasury, uint256 judges, uint256 reserve) = Shares.roundedDown(price);
        dues.treasury += treasury;
        dues.judges += judges;
        dues.reserve += reserve;
        _pay(provider, price - treasury - judges - reserve);
    }

    function _payDues(address verifier, Dues memory dues) internal {
        _pay(verifier, dues.verifier);
        _pay(TREASURY, dues.treasury);
        _pay(JUDGES, dues.judges);
        _pay(RESERVE, dues.reserve);
    }

    function _canSpend(address party) internal view returns (bool) {
        return
            party != address(0) && party != address(this) && party != address(TOKEN)
                && party != address(ESCROW);
    }

    function _digest(bytes32 message) internal view returns (bytes32) {
        return MessageHashUtils.toTypedDataHash(DOMAIN_SEPARATOR, message);
    }

    function _now() internal view returns (uint256) {
        return block.timestamp;
    }
}
