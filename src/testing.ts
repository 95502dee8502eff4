/** Kits to run on your own store and your own agent: `a2a-ledger/testing`. */
export { type AgentKitOptions, checkAgent, runAgent } from "./testing/agent/grade.ts"
export type { Report, Verdict } from "./testing/report.ts"
export { checkStore } from "./testing/store/contract.ts"
