import * as Effect from "effect/Effect"
import { bridgeOverHttp, bridgeOverStdio } from "../../transports/mcp/server.ts"
import { clientFor } from "../client/run-calls.ts"
import { writeLines } from "../client/terminal.ts"
import type { McpInput } from "./commands.ts"

export const runMcp = Effect.fnUntraced(function* ({ httpPort: port, wait, ...input }: McpInput) {
  const client = yield* clientFor({ ...input, json: false })
  if (port === undefined) return yield* bridgeOverStdio(client, { wait })
  const url = yield* bridgeOverHttp(client, { port, wait })
  writeLines([`${client.card.name} is listening on ${url}`])
  return yield* Effect.never
}, Effect.scoped)
