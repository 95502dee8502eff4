/** `a2a-ledger/executor`: runs an `AgentExecutor` of `@a2a-js/sdk` 1.x, which has to be installed. */
export { fromExecutor } from "./adapters/agents/executor/agent.ts"
