/**
 * The agent that the A2A conformance kit expects: the start of a message's id picks what it does.
 *
 *     a2a-ledger serve examples/tck-agent.ts --store memory --no-v03 --grpc-port 4101
 *
 * `TCK_CARD` picks one of `cards`, since the kit tests refusals only where the card calls for them.
 */
import { Agent, Auth, type EngineOptions, type Part, PushError, type Turn, webhookSender } from "a2a-ledger"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

type Scenario = (turn: Turn) => Effect.Effect<unknown>

const fileDetails = { filename: "output.txt", mediaType: "text/plain" }
const file: Part = { raw: btoa("Generated file content"), ...fileDetails }

const producing =
  (part: Part): Scenario =>
  (turn) =>
    turn.artifact("output", [part], { lastChunk: true })

const scenarios: Record<string, Scenario> = {
  "tck-complete-task": (turn) => turn.complete("Hello from TCK"),
  "tck-input-required": (turn) => turn.ask("What next?"),
  "tck-message-response": (turn) => turn.reply("Direct message response"),
  "tck-reject-task": (turn) => turn.reject("rejected"),
  "tck-artifact-text": producing({ text: "Generated text content" }),
  "tck-artifact-data": producing({ data: { key: "value", count: 42 } }),
  "tck-artifact-file": producing(file),
  "tck-artifact-file-url": producing({ url: "https://example.com/output.txt", ...fileDetails }),
  "tck-stream-001": producing({ text: "Stream hello from TCK" }),
  "tck-stream-003": producing({ text: "Stream task lifecycle" }),
  "tck-stream-ordering-001": producing({ text: "Ordered output" }),
  "tck-stream-artifact-text": producing({ text: "Streamed text content" }),
  "tck-stream-artifact-file": producing(file),
  "tck-stream-artifact-chunked": (turn) => turn.stream("output", Stream.make("chunk-1 ", "chunk-2")),
  "test-resubscribe-message-id": (turn) => Effect.andThen(turn.status(), Effect.sleep("4 seconds"))
}

const longestFirst = Object.entries(scenarios).sort(([a], [b]) => b.length - a.length)

const full = {
  pushNotifications: true,
  extendedCard: (card) => card
} satisfies Partial<Agent.AgentDescription>

const cards: Record<string, Partial<Agent.AgentDescription>> = {
  full,
  "media-types": { ...full, inputModes: ["text/plain", "application/json"] },
  minimal: { streaming: false },
  "required-extension": { extensions: [{ uri: "urn:a2a:tck:required-extension", required: true }] }
}

const card = cards[process.env.TCK_CARD ?? "full"]
if (!card) throw new Error(`TCK_CARD is one of ${Object.keys(cards).join(", ")}`)

export default Agent.make({
  name: "Conformance agent",
  description: "Acts out the scenarios of the A2A conformance kit",
  mayReply: true,
  ...card,
  run: (turn) =>
    longestFirst.find(([start]) => turn.message.messageId.startsWith(start))?.[1](turn) ?? Effect.void
})

const direct = webhookSender({ allowPrivate: true })

export const options: EngineOptions = {
  // The kit lists tasks without signing in.
  shareAnonymousTasks: true,
  // The kit sends no credentials, and the extended card is only for callers who have signed in.
  auth: Auth.custom(() => ({ subject: "kit", tenants: "all" })),
  push: {
    // The kit registers other people's URLs. They are stored, and never looked up or called.
    sender: {
      vet: () => Effect.void,
      send: (request) =>
        ["localhost", "127.0.0.1", "[::1]"].includes(request.url.hostname)
          ? direct.send(request)
          : Effect.fail(new PushError({ message: "Only this machine is delivered to" }))
    }
  }
}
