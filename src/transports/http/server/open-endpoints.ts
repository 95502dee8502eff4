/** What anyone may read besides the card: the server's health, and the keys that the card is signed with. */
import * as Effect from "effect/Effect"
import { Unavailable } from "../../../domain/protocol/errors.ts"
import type { Gateway } from "../../gateway/gateway.ts"
import { advise, type Endpoint, type HttpReply, jsonReply, statusReply } from "./exchange.ts"

const readable = (reply: () => HttpReply): Endpoint => ({
  methods: ["GET", "HEAD"],
  answer: () => Effect.sync(reply),
  refuse: statusReply
})

const healthy = () => jsonReply('{"status":"ok"}')

export const openEndpoints = ({ isReady, cardKeys }: Gateway["Service"]) => {
  const readiness = () => {
    if (isReady()) return healthy()
    const error = new Unavailable({ message: "This server is stopping or cannot reach its store" })
    return advise(statusReply(error), error)
  }
  const keys = () => jsonReply(JSON.stringify(cardKeys))
  const endpoints = new Map([
    ["/healthz", readable(healthy)],
    ["/readyz", readable(readiness)]
  ])
  return cardKeys ? endpoints.set("/.well-known/jwks.json", readable(keys)) : endpoints
}
