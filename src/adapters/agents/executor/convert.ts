/** Between the official SDK's values and ours, by way of ProtoJSON. */
import * as Sdk from "@a2a-js/sdk"
import {
  type AgentExecutionEvent,
  RequestContext,
  ServerCallContext,
  STATE_HEADERS_KEY,
  UnauthenticatedUser
} from "@a2a-js/sdk/server"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { decoder } from "../../../domain/protocol/decode.ts"
import { AgentCard, StreamResponse, type Task } from "../../../domain/protocol/index.ts"
import type { AgentDescription } from "../../../ports/agent/agent.ts"
import type { Turn } from "../../../ports/agent/turn.ts"

// Through text, since the executor may go on changing what it has published.
const reader = <A>(schema: Schema.Codec<A, unknown>, what: string) => {
  const decode = decoder(schema, what)
  return (json: unknown) =>
    Result.getOrThrowWith(
      decode(JSON.parse(JSON.stringify(json))),
      ({ message }) => new TypeError(`Invalid ${what}: ${message}`)
    )
}

const readResponse = reader(StreamResponse, "event")
const readCard = reader(AgentCard, "card")

const payloadOf = (event: AgentExecutionEvent): Sdk.StreamResponse["payload"] => {
  switch (event.kind) {
    case "message":
      return { $case: event.kind, value: event.data }
    case "task":
      // The log has the history already.
      return { $case: event.kind, value: { ...event.data, history: [] } }
    case "statusUpdate":
      return { $case: event.kind, value: event.data }
    case "artifactUpdate": {
      // Some executors close an artifact with an update that has no parts, which the protocol does not allow.
      const { artifact } = event.data
      const parts = [Sdk.Part.fromJSON({ text: "" })]
      return {
        $case: event.kind,
        value:
          artifact?.parts?.length === 0 ? { ...event.data, artifact: { ...artifact, parts } } : event.data
      }
    }
  }
}

export const responseOf = (event: AgentExecutionEvent) =>
  readResponse(Sdk.StreamResponse.toJSON({ payload: payloadOf(event) }))

/** What the SDK's own server would hand over: on a follow-up, the task still in the state that asked for it. */
const waitingTask = ({ task, previousState }: Turn): Task | undefined => {
  if (previousState === undefined) return undefined
  const question = task.history?.at(-2)
  return {
    ...task,
    status: {
      ...task.status,
      state: previousState,
      message: question?.role === "ROLE_AGENT" ? question : undefined
    }
  }
}

export const requestContextOf = (turn: Turn, referenced: ReadonlyArray<Task>) => {
  const { message, metadata, tenant, acceptedOutputModes, caller } = turn
  const task = waitingTask(turn)
  return new RequestContext(
    Sdk.SendMessageRequest.fromJSON({ tenant, message, metadata, configuration: { acceptedOutputModes } }),
    turn.taskId,
    turn.contextId,
    new ServerCallContext({
      requestedExtensions: [...turn.extensions],
      requestedVersion: "1.0",
      tenant: tenant || undefined,
      user: caller.subject
        ? { ...caller.attributes, isAuthenticated: true, userName: caller.subject }
        : new UnauthenticatedUser(),
      state: new Map(Object.entries({ ...turn.context, [STATE_HEADERS_KEY]: turn.serviceParameters }))
    }),
    task && Sdk.Task.fromJSON(task),
    message.referenceTaskIds && referenced.map((other) => Sdk.Task.fromJSON(other))
  )
}

/** Interfaces and security schemes are left out: the served card takes them from what is really mounted. */
export const descriptionOf = (sdkCard: Sdk.AgentCard): AgentDescription => {
  const card = readCard(Object.assign({ supportedInterfaces: [] }, Sdk.AgentCard.toJSON(sdkCard)))
  return {
    name: card.name,
    description: card.description,
    version: card.version,
    skills: card.skills,
    provider: card.provider,
    documentationUrl: card.documentationUrl,
    iconUrl: card.iconUrl,
    outputModes: card.defaultOutputModes,
    extensions: card.capabilities.extensions,
    streaming: card.capabilities.streaming ?? false,
    pushNotifications: card.capabilities.pushNotifications,
    signedCard: card.signatures && card
  }
}
