// A program that serves its agent with the library, as the SDK's server does.
import { serve } from "a2a-ledger/promise"
import agent from "./async.mjs"

const { url } = await serve(agent, { port: 0, store: process.argv[2] })
console.log(`listening on ${url}`)
