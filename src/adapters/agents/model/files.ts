/** Files as parts of a prompt. Providers take few types of file, so whatever can be said in words is. */
import { MIMEType } from "node:util"
import * as Prompt from "effect/ai/Prompt"
import * as Result from "effect/Result"

const textual = /^text\/|[/+](json|xml|yaml)\b/i

/** The types that providers take as files, even if their bytes happen to be text. */
const native = /^image\/|^application\/pdf\b/i

/** In the type's `charset`, or else as UTF-8. It is missing if the bytes are not such text. */
const textIn = (data: Uint8Array, mediaType: string) => {
  if (native.test(mediaType) && !textual.test(mediaType)) return undefined
  const charset = Result.getOrUndefined(Result.try(() => new MIMEType(mediaType).params.get("charset")))
  const text = Result.try(() => new TextDecoder(charset ?? "utf-8", { fatal: true }).decode(data))
  return Result.isSuccess(text) && !text.success.includes("\0") ? text.success : undefined
}

/** Whether a file says that it is text, and cannot be read as such. */
export const isGarbled = (data: Uint8Array, mediaType = "") =>
  textual.test(mediaType) && textIn(data, mediaType) === undefined

export const labelled = (text: string, fileName: string | undefined) =>
  Prompt.textPart({ text: fileName ? `File ${fileName}:\n${text}` : text })

export const promptPartOfFile = (
  data: Uint8Array,
  mediaType = "application/octet-stream",
  fileName?: string
) => {
  const text = textIn(data, mediaType)
  return text === undefined ? Prompt.filePart({ mediaType, fileName, data }) : labelled(text, fileName)
}
