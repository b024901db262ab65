// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {VM} from "./support/Vm.sol";

/// The three registries, by the standard's signatures.
interface IErc8004 {
    struct Entry {
        string key;
        bytes value;
    }

    function register(string calldata, Entry[] calldata) external returns (uint256);
    function register() external returns (uint256);
    function setAgentURI(uint256, string calldata) external;
    function tokenURI(uint256) external view returns (string memory);
    function setMetadata(uint256, string calldata, bytes calldata) external;
    function getMetadata(uint256, string calldata) external view returns (bytes memory);
    function setAgentWallet(uint256, address, uint256, bytes calldata) external;
    function getAgentWallet(uint256) external view returns (address);
    function transferFrom(address, address, uint256) external;
    function setApprovalForAll(address, bool) external;
    function giveFeedback(
        uint256,
        int128,
        uint8,
        string memory,
        string memory,
        string memory,
        string memory,
        bytes32
    ) external;
    function revokeFeedback(uint256, uint64) external;
    function appendResponse(uint256, address, uint64, string calldata, bytes32) external;
    function getResponseCount(uint256, address, uint64, address[] calldata) external view returns (uint64);
    function getSummary(uint256, address[] calldata, string calldata, string calldata)
        external
        view
        returns (uint64, int128, uint8);
    function readAllFeedback(uint256, address[] calldata, string calldata, string calldata, bool)
        external
        view
        returns (address[] memory, uint64[] memory, int128[] memory);
    function validationRequest(address, uint256, string calldata, bytes32) external;
    function validationResponse(bytes32, uint8, string calldata, bytes32, string calldata) external;
    function getSummary(uint256, address[] calldata, string calldata) external view returns (uint64, uint8);
}

contract Identifying {
    address private constant ANN = address(0xa);
    address private constant BOB = address(0xb);
    IErc8004 private identity;
    IErc8004 private reputation;
    IErc8004 private validation;
    address[] private everyone;

    function setUp() public {
        identity = IErc8004(VM.deployCode("out/IdentityRegistry.sol/IdentityRegistry.json", ""));
        bytes memory agents = abi.encode(identity);
        reputation = IErc8004(VM.deployCode("out/ReputationRegistry.sol/ReputationRegistry.json", agents));
        validation = IErc8004(VM.deployCode("out/ValidationRegistry.sol/ValidationRegistry.json", agents));
        VM.assertEq(identity.register(), 0);
    }

    function test_onlyAControllerDescribesAnAgent_andNeverItsWallet() public {
        IErc8004.Entry[] memory entries = new IErc8004.Entry[](1);
        entries[0] = IErc8004.Entry({key: "colour", value: "red"});
        VM.assertEq(identity.register("first", entries), 1);
        VM.assertEq(identity.getMetadata(1, "colour"), bytes("red"));
        VM.expectRevert(abi.encodeWithSignature("ERC721InsufficientApproval(address,uint256)", ANN, 1));
        VM.prank(ANN);
        identity.setAgentURI(1, "second");
        identity.setApprovalForAll(ANN, true);
        VM.prank(ANN);
        identity.setAgentURI(1, "second");
        VM.assertEq(bytes(identity.tokenURI(1)), bytes("second"));

        entries[0].key = "agentWallet";
        VM.expectRevert(abi.encodeWithSignature("ReservedKey()"));
        identity.register("", entries);
        VM.expectRevert(abi.encodeWithSignature("ReservedKey()"));
        identity.setMetadata(1, "agentWallet", abi.encodePacked(ANN));
    }

    function test_aWalletMustAgree_andIsForgottenInASale() public {
        VM.assertEq(identity.getAgentWallet(0), address(this));
        (address wallet, uint256 deadline) = (VM.addr(7), VM.getBlockTimestamp() + 300);
        VM.expectRevert(abi.encodeWithSignature("NotProven(address)", wallet));
        identity.setAgentWallet(0, wallet, deadline, proof(8, wallet, deadline));
        VM.expectRevert(abi.encodeWithSignature("DeadlineOutOfRange(uint256)", deadline + 1));
        identity.setAgentWallet(0, wallet, deadline + 1, proof(7, wallet, deadline + 1));
        identity.setAgentWallet(0, wallet, deadline, proof(7, wallet, deadline));
        VM.assertEq(identity.getAgentWallet(0), wallet);
        // forge-lint: disable-next-line(erc20-unchecked-transfer)
        identity.transferFrom(address(this), ANN, 0);
        VM.assertEq(identity.getAgentWallet(0), address(0));
    }

    function test_aSummaryIsOfTheNamedClientsAndTags_withoutWhatWasRevoked() public {
        give(ANN, 100, 0, "rate");
        give(ANN, 50, 0, "rate");
        give(ANN, -25, 1, "rate");
        give(ANN, 7, 0, "other");
        give(BOB, 0, 0, "rate");
        address[] memory ann = new address[](1);
        ann[0] = ANN;
        (uint64 count, int128 mean, uint8 decimals) = reputation.getSummary(0, ann, "rate", "");
        VM.assertTrue(count == 3 && mean == 49 && decimals == 0, "100, 50 and -2.5");
        VM.prank(ANN);
        reputation.revokeFeedback(0, 1);
        (count, mean,) = reputation.getSummary(0, ann, "", "");
        VM.assertTrue(count == 3 && mean == 18, "50, -2.5 and 7");
        (address[] memory clients, uint64[] memory indexes,) =
            reputation.readAllFeedback(0, everyone, "rate", "", false);
        VM.assertTrue(clients.length == 3 && indexes[0] == 2 && clients[2] == BOB, "all clients");

        reputation.appendResponse(0, ANN, 2, "because", 0);
        reputation.appendResponse(0, BOB, 1, "because", 0);
        VM.assertEq(reputation.getResponseCount(0, address(0), 0, everyone), 2);
        VM.assertEq(reputation.getResponseCount(0, ANN, 2, everyone), 1);
        VM.assertEq(reputation.getResponseCount(0, ANN, 0, ann), 0);
        VM.expectRevert(abi.encodeWithSignature("NoClients()"));
        reputation.getSummary(0, everyone, "", "");
    }

    function test_feedbackIsRefused_fromAControllerOrOutOfRange() public {
        identity.setApprovalForAll(ANN, true);
        VM.expectRevert(abi.encodeWithSignature("OwnAgent(uint256)", 0));
        give(ANN, 1, 0, "");
        VM.expectRevert(abi.encodeWithSignature("ValueOutOfRange(int128,uint8)", 1, 19));
        give(BOB, 1, 19, "");
        VM.expectRevert(abi.encodeWithSignature("NoSuchFeedback(uint64)", 1));
        reputation.revokeFeedback(0, 1);
    }

    function test_aValidationIsAskedOnce_andAnsweredByItsValidatorAlone() public {
        (bytes32 first, bytes32 second) = (keccak256("first"), keccak256("second"));
        VM.expectRevert(abi.encodeWithSignature("NotController(uint256)", 0));
        VM.prank(BOB);
        validation.validationRequest(ANN, 0, "", first);
        validation.validationRequest(ANN, 0, "", first);
        validation.validationRequest(ANN, 0, "", second);
        VM.expectRevert(abi.encodeWithSignature("AlreadyRequested(bytes32)", first));
        validation.validationRequest(BOB, 0, "", first);
        VM.expectRevert(abi.encodeWithSignature("NotValidator(address)", ANN));
        validation.validationResponse(first, 100, "", 0, "");
        for (uint8 response = 99; response <= 100; response++) {
            VM.prank(ANN);
            validation.validationResponse(first, response, "", 0, "");
        }
        (uint64 count, uint8 mean) = validation.getSummary(0, everyone, "");
        VM.assertTrue(count == 1 && mean == 100, "the newest response, and no unanswered request");
    }

    function give(address client, int128 value, uint8 decimals, string memory tag) private {
        VM.prank(client);
        reputation.giveFeedback(0, value, decimals, tag, "", "", "", 0);
    }

    function proof(uint256 key, address wallet, uint256 deadline) private view returns (bytes memory) {
        bytes32 domain = keccak256(
            abi.encode(
                keccak256(
                    "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"
                ),
                keccak256("ERC8004IdentityRegistry"),
                keccak256("1"),
                block.chainid,
                identity
            )
        );
        bytes32 kind =
            keccak256("AgentWalletSet(uint256 agentId,address newWallet,address owner,uint256 deadline)");
        bytes32 message = keccak256(abi.encode(kind, 0, wallet, address(this), deadline));
        (uint8 v, bytes32 r, bytes32 s) =
            VM.sign(key, keccak256(abi.encodePacked("\x19\x01", domain, message)));
        return abi.encodePacked(r, s, v);
    }
}
