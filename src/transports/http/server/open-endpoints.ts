/** What anyone may read besides the card: the server's health, and the keys that the card is signed with. */
import { createServer } from "node:http"
import * as Effect from "effect/Effect"
import { MethodNotFound, Unavailable } from "../../../domain/protocol/errors.ts"
import type { Gateway } from "../../gateway/gateway.ts"
import { listenAside } from "../../gateway/listen.ts"
import { advise, type Endpoint, type HttpReply, jsonReply, splitTarget, statusReply } from "./exchange.ts"

const readable = (reply: () => HttpReply): Endpoint => ({
  methods: ["GET", "HEAD"],
  answer: () => Effect.sync(reply),
  refuse: statusReply
})

const healthy = () => jsonReply('{"status":"ok"}')

const probes = (isReady: () => boolean) => {
  const error = new Unavailable({ message: "This server is stopping or cannot write to its store" })
  return new Map([
    ["/healthz", healthy],
    ["/readyz", () => (isReady() ? healthy() : advise(statusReply(error), error))]
  ])
}

/** The health probes alone, for a worker. Listens for as long as the scope lasts, and gives the origin. */
export const listenForProbes = (isReady: () => boolean, host: string, port: number) => {
  const replies = probes(isReady)
  const elsewhere = () =>
    statusReply(new MethodNotFound({ message: "A worker serves only /healthz and /readyz" }))
  const server = createServer(({ url = "" }, response) => {
    const { status, headers, body } = (replies.get(splitTarget(url)[0]) ?? elsewhere)()
    response.writeHead(status, headers).end(body)
  })
  return listenAside(server, host, port)
}

export const openEndpoints = ({ isReady, cardKeys }: Gateway["Service"]) => {
  const keys = () => jsonReply(JSON.stringify(cardKeys))
  const endpoints = new Map(Array.from(probes(isReady), ([path, reply]) => [path, readable(reply)]))
  return cardKeys ? endpoints.set("/.well-known/jwks.json", readable(keys)) : endpoints
}
