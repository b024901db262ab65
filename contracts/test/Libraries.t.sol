// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {Calendar} from "../src/Calendar.sol";
import {Signatures} from "../src/Signatures.sol";
import {VM} from "./support/Vm.sol";

/// Holds our short cuts against the long way.
contract LibrariesTest {
    uint256 private constant CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141;

    function test_month_changesOnEveryFirst_from1970To2500() public pure {
        uint8[12] memory lengths = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        (uint256 start, uint256 number) = (0, Calendar.month(0));
        for (uint256 year = 1970; year <= 2500; year++) {
            lengths[1] = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
            for (uint256 month = 0; month < 12; month++) {
                VM.assertEq(Calendar.month(start), number, "a first second");
                start += uint256(lengths[month]) * 1 days;
                VM.assertEq(Calendar.month(start - 1), number++, "a last second");
            }
        }
    }

    function testFuzz_isByKey_acceptsWhatOpenZeppelinDoes(
        uint128 key,
        bytes32 digest,
        uint8 otherV,
        bytes calldata junk
    ) public view {
        address signer = VM.addr(uint256(key) + 1);
        (uint8 v, bytes32 r, bytes32 s) = VM.sign(uint256(key) + 1, digest);
        VM.assertTrue(this.compare(signer, digest, abi.encodePacked(r, s, v)), "a true signature");
        bytes[7] memory others = [
            abi.encodePacked(r, CURVE_ORDER - uint256(s), v == 27 ? uint8(28) : uint8(27)),
            abi.encodePacked(r, s, otherV),
            abi.encodePacked(r, s, v - 27),
            abi.encodePacked(r, s, v, junk),
            abi.encodePacked(r, s),
            new bytes(65),
            junk
        ];
        for (uint256 i = 0; i < others.length; i++) {
            this.compare(signer, digest, others[i]);
            this.compare(address(0), digest, others[i]);
        }
        this.compare(signer, ~digest, abi.encodePacked(r, s, v));
    }

    function compare(address signer, bytes32 digest, bytes calldata signature)
        external
        view
        returns (bool ours)
    {
        // A failed recovery leaves memory as it was, and the signer may have been there.
        assembly ("memory-safe") {
            mstore(0, signer)
        }
        ours = Signatures.isByKey(signer, digest, signature);
        (address recovered, ECDSA.RecoverError failure,) = ECDSA.tryRecoverCalldata(digest, signature);
        VM.assertTrue(ours == (failure == ECDSA.RecoverError.NoError && recovered == signer), "they differ");
    }
}
