/** Tasks as the messages of a prompt. */
import * as Prompt from "effect/ai/Prompt"
import { textOf } from "../../../domain/protocol/content.ts"
import { failureClassOf } from "../../../domain/protocol/extensions.ts"
import { isInterrupted, type Message, type Part, type Task } from "../../../domain/protocol/index.ts"
import { labelled, promptPartOfFile } from "./files.ts"
import type { Recall } from "./reasoning.ts"
import { artifactId, dataIn, resultPart, TraceEntry } from "./trace.ts"

const promptPartOf = (part: Part): Prompt.UserMessagePart => {
  const { raw, url, filename: fileName, mediaType } = part
  if (raw !== undefined) return promptPartOfFile(Buffer.from(raw, "base64"), mediaType, fileName)
  if (url === undefined) return labelled(part.text ?? JSON.stringify(part.data), fileName)
  const data = /^https?:/i.test(url) && URL.parse(url)
  return data && mediaType?.startsWith("image/")
    ? Prompt.filePart({ mediaType, fileName, data })
    : labelled(url, fileName)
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

const withoutFiles = ({ content }: Prompt.UserMessage) =>
  Prompt.userMessage({
    content: content.map((part) =>
      part.type === "file" ? labelled(`(${part.mediaType}, left out)`, part.fileName) : part
    )
  })

/** One message of the user's, and what the agent did about it, said, and asked next. */
interface Exchange {
  readonly user: Prompt.UserMessage
  readonly calls: ReadonlyArray<TraceEntry>
  readonly said: ReadonlyArray<string | undefined>
}

const exchangesOf = ({ history = [], artifacts = [], status }: Task): Array<Exchange> => {
  const all = status.message && isInterrupted(status.state) ? [...history, status.message] : history
  const byId = new Map(artifacts.map((artifact) => [artifact.artifactId, artifact]))
  let number = 0
  const exchange = (message: Message | undefined, question: Message | undefined): Exchange => ({
    user: userSays(message),
    calls: dataIn(TraceEntry, byId.get(artifactId("tool-trace", ++number))?.parts),
    said: [byId.get(artifactId("answer", number)), question].map((said) => said && textOf(said))
  })
  const answered = all.flatMap((message, index) => {
    const next = all[index + 1]
    return isUsers(message) ? exchange(message, next && !isUsers(next) ? next : undefined) : []
  })
  // What follows a question that timed out is a task's last exchange, and the only one without a message.
  const afterSilence = exchange(undefined, undefined)
  return afterSilence.calls.length > 0 || afterSilence.said.some(Boolean)
    ? [...answered, afterSilence]
    : answered
}

/**
 * The exchange that a task did not get through, without what the model may have choked on, which would spoil the rest
 * of its context. The calls stay, since the model must not forget what it has done.
 */
const harmless = ({ status }: Task, { user, calls, said }: Exchange): Array<Exchange> => {
  const failureClass = failureClassOf(status)
  if (failureClass !== "invalid-request" && failureClass !== "policy-refusal")
    return [{ user: withoutFiles(user), calls, said }]
  const made = calls.map((call) => ({
    ...call,
    result: `(The call ${call.failed ? "failed" : "succeeded"}. Its result is left out.)`
  }))
  return made.length > 0 ? [{ user: withoutFiles(user), calls: made, said: [] }] : []
}

const toMessages = (exchanges: ReadonlyArray<Exchange>, recall: Recall): Array<Prompt.Message> =>
  exchanges.flatMap(({ user, calls, said }) => [
    user,
    ...calls.flatMap((entry) => [recall([entry]), Prompt.toolMessage({ content: [resultPart(entry)] })]),
    ...assistantSays(said)
  ])

/** The task that is being worked on. */
export const messagesOf = (task: Task, recall: Recall) => toMessages(exchangesOf(task), recall)

export const messagesOfEarlier = (task: Task, recall: Recall) => {
  const exchanges = exchangesOf(task)
  const { state } = task.status
  const unfinished = state === "TASK_STATE_COMPLETED" || isInterrupted(state) ? undefined : exchanges.pop()
  return toMessages(unfinished ? [...exchanges, ...harmless(task, unfinished)] : exchanges, recall)
}
