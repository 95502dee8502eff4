/** Tasks as the messages of a prompt. */
import * as Prompt from "effect/ai/Prompt"
import { textOf } from "../../../domain/protocol/content.ts"
import { failureClassOf } from "../../../domain/protocol/extensions.ts"
import { isInterrupted, type Message, type Part, type Task } from "../../../domain/protocol/index.ts"
import { artifactId, callPart, dataIn, resultPart, TraceEntry } from "./trace.ts"

const textual = /^text\/|[/+](json|xml|yaml)\b/i

const promptPartOf = (part: Part): Prompt.UserMessagePart => {
  const { raw, url, filename: fileName, mediaType = "application/octet-stream" } = part
  const labelled = (text: string) => Prompt.textPart({ text: fileName ? `File ${fileName}:\n${text}` : text })
  // Providers take few types of file, so whatever can be said in words is.
  if (raw !== undefined) {
    const data = Buffer.from(raw, "base64")
    return textual.test(mediaType)
      ? labelled(new TextDecoder().decode(data))
      : Prompt.filePart({ mediaType, fileName, data })
  }
  if (url === undefined) return labelled(part.text ?? JSON.stringify(part.data))
  const data = mediaType.startsWith("image/") && /^https?:/i.test(url) && URL.parse(url)
  return data ? Prompt.filePart({ mediaType, fileName, data }) : labelled(url)
}

export const isUsers = ({ role }: Message) => role === "ROLE_USER"

/** Each message of the user's, with what the agent did about it, said, and asked next. */
export const messagesOf = ({ history = [], artifacts = [], status }: Task): Array<Prompt.Message> => {
  const all = status.message && isInterrupted(status.state) ? [...history, status.message] : history
  const byId = new Map(artifacts.map((artifact) => [artifact.artifactId, artifact]))
  let turnNumber = 0
  return all.flatMap((message, index) => {
    if (!isUsers(message)) return []
    const calls = dataIn(TraceEntry, byId.get(artifactId("tool-trace", ++turnNumber))?.parts)
    const next = all[index + 1]
    const text = [byId.get(artifactId("answer", turnNumber)), next && !isUsers(next) ? next : undefined]
      .flatMap((said) => (said && textOf(said)) || [])
      .join("\n\n")
    return [
      Prompt.userMessage({ content: message.parts.map(promptPartOf) }),
      ...calls.flatMap((entry) => [
        Prompt.assistantMessage({ content: [callPart(entry)] }),
        Prompt.toolMessage({ content: [resultPart(entry)] })
      ]),
      ...(text === "" ? [] : [Prompt.assistantMessage({ content: [Prompt.textPart({ text })] })])
    ]
  })
}

/** What the model would not take is left out, or it would spoil the rest of its context. */
export const wasTaken = ({ status }: Task) => {
  const failureClass = failureClassOf(status)
  return failureClass !== "invalid-request" && failureClass !== "policy-refusal"
}
