/** The headers of a notification, in lower case. */

/** The protocol names no header for a configuration's token, and its SDKs use these two. Both are sent. */
export const tokenHeaders = ["x-a2a-notification-token", "a2a-notification-token"] as const

/** The task's generation after the notification. It only rises for one configuration, so a lower or equal one is a repeat. */
export const generationHeader = "a2a-generation"

export const taskIdHeader = "a2a-task-id"
