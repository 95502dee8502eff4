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

/** Stands for the user's message when none came in time. */
const silence = "(The user did not answer in time. Do not ask again: finish as well as you can without them.)"

export const userSays = (message: Message | undefined) =>
  Prompt.userMessage({ content: message?.parts.map(promptPartOf) ?? [Prompt.textPart({ text: silence })] })

export const assistantSays = (paragraphs: ReadonlyArray<string | undefined>): Array<Prompt.Message> => {
  const text = paragraphs.filter(Boolean).join("\n\n")
  return text === "" ? [] : [Prompt.assistantMessage({ content: [Prompt.textPart({ text })] })]
}

/** Each message of the user's, with what the agent did about it, said, and asked next. */
export const messagesOf = ({ history = [], artifacts = [], status }: Task): Array<Prompt.Message> => {
  const all = status.message && isInterrupted(status.state) ? [...history, status.message] : history
  const byId = new Map(artifacts.map((artifact) => [artifact.artifactId, artifact]))
  let number = 0
  const exchange = (message: Message | undefined, question: Message | undefined) => {
    const calls = dataIn(TraceEntry, byId.get(artifactId("tool-trace", ++number))?.parts)
    return [
      userSays(message),
      ...calls.flatMap((entry) => [
        Prompt.assistantMessage({ content: [callPart(entry)] }),
        Prompt.toolMessage({ content: [resultPart(entry)] })
      ]),
      ...assistantSays([byId.get(artifactId("answer", number)), question].map((said) => said && textOf(said)))
    ]
  }
  const answered = all.flatMap((message, index) => {
    const next = all[index + 1]
    return isUsers(message) ? exchange(message, next && !isUsers(next) ? next : undefined) : []
  })
  // What follows a question that timed out is a task's last exchange, and the only one without a message.
  const afterSilence = exchange(undefined, undefined)
  return afterSilence.length > 1 ? [...answered, ...afterSilence] : answered
}

/** What the model would not take is left out, or it would spoil the rest of its context. */
export const wasTaken = ({ status }: Task) => {
  const failureClass = failureClassOf(status)
  return failureClass !== "invalid-request" && failureClass !== "policy-refusal"
}
