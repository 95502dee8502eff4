/** Checks what an agent emits before it enters the log. Bad output is a defect of the agent: these throw. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { type Content, toParts } from "../../../domain/protocol/content.ts"
import { decoder } from "../../../domain/protocol/decode.ts"
import type { MessageDraft } from "../../../domain/task/commands.ts"
import type { ArtifactUpdated } from "../../../domain/task/events.ts"
import { Artifact, Message, type Part } from "../../../domain/protocol/index.ts"
import type { ArtifactOptions, Say } from "../../../ports/agent/turn.ts"
import { asLogged, loggedObject } from "../../ledger/values.ts"

const orThrow = <A>(schema: Schema.Codec<A, unknown>, what: string) => {
  const decode = decoder(schema, what)
  return (input: unknown): A =>
    Result.getOrThrowWith(
      decode(input),
      ({ message }) => new TypeError(`The agent emitted an invalid ${what}: ${message}`)
    )
}

const checkArtifact = orThrow(Artifact, "artifact")
const checkMessage = orThrow(Message, "message")

const detach = (parts: ReadonlyArray<Part>) =>
  parts.map((part) => ({ ...part, data: asLogged(part.data), metadata: asLogged(part.metadata) }))

export const metadataOf = (metadata: unknown) => loggedObject(metadata, "Metadata")

export const updateOf = (
  artifactId: string,
  content: Content,
  options: ArtifactOptions | undefined
): Omit<ArtifactUpdated, "type"> => ({
  artifact: checkArtifact({
    ...options,
    artifactId,
    parts: detach(toParts(content)),
    metadata: asLogged(options?.metadata)
  }),
  lastChunk: options?.lastChunk ? true : undefined,
  metadata: metadataOf(options?.updateMetadata)
})

const isDraft = (say: Say): say is MessageDraft => Predicate.hasProperty(say, "parts")

export const draftOf = (say: Say): MessageDraft => {
  const draft = isDraft(say) ? say : { parts: toParts(say) }
  const { role: _, ...checked } = checkMessage({
    ...draft,
    messageId: draft.messageId ?? "unset",
    role: "ROLE_AGENT",
    parts: detach(draft.parts),
    metadata: asLogged(draft.metadata)
  })
  return { ...checked, messageId: draft.messageId }
}
