/** The request of a send between versions. */
import type { SendMessageRequest } from "../../domain/protocol/index.ts"
import { type Codec, object } from "./loose.ts"
import { readWebhook, writeWebhook } from "./push-config.ts"
import { readerOf } from "./read.ts"
import type { Form } from "./spelling.ts"
import { writerOf } from "./write.ts"

export const sendRequest = (form: Form): Codec<SendMessageRequest> => {
  const readMessage = readerOf(form).message
  const writeMessage = writerOf(form).message
  const webhookField = form === "schema" ? "pushNotificationConfig" : "pushNotification"
  const webhook = object(readWebhook)
  const configuration = object((fields) => {
    // The proto's `blocking` is a plain bool, so there absence is false.
    const blocking = fields.blocking ?? form === "schema"
    return {
      ...fields,
      returnImmediately: typeof blocking === "boolean" ? !blocking : blocking,
      taskPushNotificationConfig: webhook(
        fields.pushNotificationConfig ??
          fields.pushNotification ??
          fields.push_notification_config ??
          fields.push_notification
      )
    }
  })
  return {
    read: object((fields) => ({
      ...fields,
      message: readMessage(fields.message ?? fields.request),
      configuration: configuration(fields.configuration)
    })),
    write: ({ message, configuration: { taskPushNotificationConfig: push, ...wanted } = {}, metadata }) => ({
      message: writeMessage(message),
      configuration: {
        acceptedOutputModes: wanted.acceptedOutputModes,
        historyLength: wanted.historyLength,
        [webhookField]: push && writeWebhook(push),
        blocking: !wanted.returnImmediately
      },
      metadata
    })
  }
}
