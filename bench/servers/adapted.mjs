// The SDK's executor, on this engine.
import { fromExecutor } from "a2a-ledger/executor"
import { executor } from "./executor.mjs"

export default fromExecutor(executor, { name: "Adapted", description: "" })
