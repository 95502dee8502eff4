/** What a tool call returns: the agent's output, and a last line that tells the caller's model where things stand. */
import * as McpSchema from "effect/ai/McpSchema"
import { answerInHistory, stateName, textOf } from "../../domain/protocol/content.ts"
import { type FailureClass, failureClassOf } from "../../domain/protocol/extensions.ts"
import {
  isAtRest,
  isTerminal,
  type Part,
  type SendMessageResponse,
  type Task
} from "../../domain/protocol/index.ts"

const textBlock = (text: string): McpSchema.ContentBlock => ({ type: "text", text })

/** `revision` is the date that names a version of MCP. Audio and links came in later ones. */
const blockOf = ({ data, raw, url, filename, mediaType }: Part, revision: string): McpSchema.ContentBlock => {
  if (url !== undefined) {
    return revision < "2025-06-18"
      ? textBlock(url)
      : { type: "resource_link", uri: url, name: filename ?? url, mimeType: mediaType }
  }
  if (raw === undefined) return textBlock(JSON.stringify(data))
  const bytes = Buffer.from(raw, "base64")
  const mimeType = mediaType ?? "application/octet-stream"
  if (mimeType.startsWith("image/")) return { type: "image", data: bytes, mimeType }
  if (mimeType.startsWith("audio/") && revision >= "2025-03-26")
    return { type: "audio", data: bytes, mimeType }
  const uri = `a2a:///${encodeURIComponent((filename ?? "file").toWellFormed())}`
  const body = mimeType.startsWith("text/") ? { text: new TextDecoder().decode(bytes) } : { blob: bytes }
  return { type: "resource", resource: { uri, mimeType, ...body } }
}

/** Text that came in chunks is one block. */
const contentOf = (parts: ReadonlyArray<Part>, revision: string): Array<McpSchema.ContentBlock> => {
  const blocks: Array<McpSchema.ContentBlock> = []
  let text = ""
  const endText = () => {
    if (text !== "") blocks.push(textBlock(text))
    text = ""
  }
  for (const part of parts) {
    if (part.text === undefined) {
      endText()
      blocks.push(blockOf(part, revision))
    } else text += part.text
  }
  endText()
  return blocks
}

export const getTask = "get_task"
export const cancelTask = "cancel_task"

const noteOn = ({ id, contextId, status }: Task) => {
  const taskId = `taskId ${JSON.stringify(id)}`
  const failureClass = failureClassOf(status)
  switch (status.state) {
    case "TASK_STATE_COMPLETED":
      return `Completed. To go on with this conversation, pass contextId ${JSON.stringify(contextId)}.`
    case "TASK_STATE_INPUT_REQUIRED":
      return `The agent needs an answer. Call the same skill's tool again, with the answer as message and ${taskId}.`
    case "TASK_STATE_AUTH_REQUIRED":
      return `The agent needs authorization. Once it is given, call ${getTask} with ${taskId}; if the task still waits, send it a message with that taskId.`
    default:
      return isTerminal(status.state)
        ? `Task ${id} ended as ${stateName(status.state)}${failureClass ? ` (${failureClass})` : ""}.`
        : `Still working. Call ${getTask} with ${taskId} to wait for the result, or ${cancelTask} to stop it.`
  }
}

export const resultOf = ({ task, message }: SendMessageResponse, revision: string) => {
  const state = task?.status.state ?? "TASK_STATE_COMPLETED"
  // Unfinished output would only be read twice.
  const artifacts = isAtRest(state) ? (task?.artifacts ?? []) : []
  const said = task ? task.status.message : message
  const isRepeat =
    said?.parts.every(({ text }) => text !== undefined) &&
    artifacts.some((one) => textOf(one).trim() === textOf(said).trim())
  const recalled = task ? answerInHistory(task) : []
  const output =
    recalled.length > 0
      ? [{ artifactId: "", parts: recalled }]
      : said && !isRepeat
        ? [...artifacts, said]
        : artifacts
  const notes = task ? [noteOn(task)] : []
  const data = output.flatMap(({ parts }) =>
    parts.flatMap((part) => (part.data === undefined ? [] : [part.data]))
  )
  // Some clients show their model this in place of the content, so it says everything again.
  const summary = {
    state: stateName(state),
    taskId: task?.id,
    contextId: (task ?? message)?.contextId,
    failureClass: task && failureClassOf(task.status),
    text: output.map(textOf).filter(Boolean).join("\n"),
    data: data.length > 0 ? data : undefined,
    note: notes[0]
  }
  return new McpSchema.CallToolResult({
    content: [...output.flatMap(({ parts }) => contentOf(parts, revision)), ...notes.map(textBlock)],
    structuredContent: Object.fromEntries(Object.entries(summary).filter(([, value]) => value !== undefined)),
    isError: isTerminal(state) && state !== "TASK_STATE_COMPLETED"
  })
}

/** For a call that did not come to a result of the agent's. */
export const errorResult = (failureClass: FailureClass, reason: string, taskId?: string) => {
  const hint =
    taskId === undefined
      ? ""
      : `\nThe task may be going on: call ${getTask} with taskId ${JSON.stringify(taskId)}.`
  const text = `The call failed (${failureClass}): ${reason}${hint}`
  return new McpSchema.CallToolResult({
    content: [textBlock(text)],
    structuredContent: { failureClass, text, ...(taskId !== undefined && { taskId }) },
    isError: true
  })
}
