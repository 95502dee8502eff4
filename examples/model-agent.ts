/**
 * A language model with a tool, at any OpenAI-compatible URL. It needs `@effect/ai-openai-compat`.
 *
 *   MODEL_URL=http://127.0.0.1:11434/v1 MODEL=llama3.2 a2a-ledger serve examples/model-agent.ts
 *   a2a-ledger stream http://127.0.0.1:4100 "What time is it in Tokyo?"
 *
 * MODEL_API_KEY is sent if it is set.
 */
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai-compat"
import { fromModel, provide } from "a2a-ledger/ai"
import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"

const { MODEL_URL = "http://127.0.0.1:11434/v1", MODEL = "llama3.2", MODEL_API_KEY } = process.env

export const model = OpenAiLanguageModel.layer({ model: MODEL }).pipe(
  Layer.provide(
    OpenAiClient.layer({
      apiUrl: MODEL_URL,
      apiKey: MODEL_API_KEY ? Redacted.make(MODEL_API_KEY) : undefined
    })
  ),
  Layer.provide(FetchHttpClient.layer)
)

const toolkit = Toolkit.make(
  Tool.make("local_time", {
    description: "The date and time in a time zone, such as Asia/Tokyo",
    parameters: Schema.Struct({ timeZone: Schema.String }),
    success: Schema.String,
    failure: Schema.String
  }).annotate(Tool.Readonly, true)
)

const handlers = toolkit.toLayer({
  local_time: ({ timeZone }) =>
    Effect.try({
      try: () => new Intl.DateTimeFormat("en", { timeZone, dateStyle: "full", timeStyle: "short" }).format(),
      catch: () => `${timeZone} is not an IANA time zone`
    })
})

const clock = fromModel({
  name: "Clock",
  description: "Tells the time anywhere",
  system: "Answer briefly. If you are not told where, ask.",
  toolkit
})

export default provide(clock, Layer.merge(model, handlers))
