/** The agent of the memory tests behind the fetch handler. Takes a store and limits. */
import { serve } from "@hono/node-server"
import { createHandlers } from "a2a-ledger/node"
import agent from "./memory-agent.ts"

const [store, limits] = process.argv.slice(2)
const { fetch } = await createHandlers(agent, { store, limits: JSON.parse(limits) })
serve({ fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}/`))
