// Package router decides, for each Kafka API, whether to answer a request,
// relay it, or split it among clusters and merge the answers. It applies the
// topic map and the admin policy, and knows nothing of event loops.
//
// A request goes from session.go, by its row in table.go, to hot_path.go or to
// a handler. A file's name starts with its part:
//
//	api_                    the handler of the API that it is named after
//	session                 one connection's state
//	resolve, survey, place  where a topic is, or why it cannot be used
//	pin_table, listing_     the log that each name keeps; bounds on listings
//	split, merge, call      taking a request apart, and sending it to clusters
//	group_, transaction     what the APIs of each share
//	topic_, configs_, acl_  what the admin APIs share
//	catalog, audit          following and writing the catalogue; the audit log
//	weave, view, reload     the config in force, and a change to it
//	inspect, snapshot       what is shown to people, and saved
package router
