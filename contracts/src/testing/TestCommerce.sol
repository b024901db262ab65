// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

import {IERC20, SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";

/// As much of ERC-8183, in Virtuals ACP's ABI, as it takes to try an evaluator. It has no fees, hooks or expiry.
contract TestCommerce {
    enum Status {
        Open,
        Funded,
        Submitted,
        Completed,
        Rejected
    }

    struct Job {
        address client;
        Status status;
        address provider;
        address evaluator;
        uint256 budget;
        string description;
    }

    IERC20 private immutable TOKEN;
    Job[] private jobs;

    event JobSubmitted(uint256 indexed jobId, address indexed provider, bytes32 deliverable);
    event JobCompleted(uint256 indexed jobId, address indexed evaluator, bytes32 reason);
    event JobRejected(uint256 indexed jobId, address indexed rejector, bytes32 reason);

    error Unauthorized();
    error WrongStatus();

    constructor(IERC20 token) {
        TOKEN = token;
    }

    function createJob(address provider, address evaluator, uint256, string calldata description, address)
        external
        returns (uint256)
    {
        Job storage job = jobs.push();
        (job.client, job.provider, job.evaluator, job.description) =
        (msg.sender, provider, evaluator, description);
        return jobs.length - 1;
    }

    function fund(uint256 id, uint256 budget, bytes calldata) external {
        _move(id, jobs[id].client, Status.Open, Status.Funded);
        jobs[id].budget = budget;
        SafeERC20.safeTransferFrom(TOKEN, msg.sender, address(this), budget);
    }

    function submit(uint256 id, bytes32 deliverable, bytes calldata) external {
        _move(id, jobs[id].provider, Status.Funded, Status.Submitted);
        emit JobSubmitted(id, msg.sender, deliverable);
    }

    function complete(uint256 id, bytes32 reason, bytes calldata) external {
        _move(id, jobs[id].evaluator, Status.Submitted, Status.Completed);
        emit JobCompleted(id, msg.sender, reason);
        SafeERC20.safeTransfer(TOKEN, jobs[id].provider, jobs[id].budget);
    }

    function reject(uint256 id, bytes32 reason, bytes calldata) external {
        _move(id, jobs[id].evaluator, Status.Submitted, Status.Rejected);
        emit JobRejected(id, msg.sender, reason);
        SafeERC20.safeTransfer(TOKEN, jobs[id].client, jobs[id].budget);
    }

    function getJob(uint256 id) external view returns (Job memory) {
        return jobs[id];
    }

    function _move(uint256 id, address entitled, Status from, Status to) private {
        require(msg.sender == entitled, Unauthorized());
        require(jobs[id].status == from, WrongStatus());
        jobs[id].status = to;
    }
}
