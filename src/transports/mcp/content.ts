/** Parts as MCP content. */
import type * as McpSchema from "effect/ai/McpSchema"
import type { Part } from "../../domain/protocol/index.ts"

export const textBlock = (text: string): McpSchema.ContentBlock => ({ type: "text", text })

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
export const contentOf = (parts: ReadonlyArray<Part>, revision: string): Array<McpSchema.ContentBlock> => {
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
