package router

import "github.com/twmb/franz-go/pkg/kmsg"

// Why requests are refused.
const (
	betweenBrokers    = "only brokers and controllers send it"
	ofTheQuorum       = "it concerns one cluster's controllers; use that cluster directly"
	lendsCredentials  = "a delegation token would be weaver's own credential"
	editsBackendUsers = "it would reach the clusters' users, weaver's own among them"
	noTelemetry       = "weaver collects no client telemetry"
)

// Where requests go.
const (
	routeLocal            = "weaver answers"
	routeOwnBroker        = "the connection's own broker"
	routeOwnFiltered      = "the connection's own broker; the answer keeps only what the view shows"
	routeTopicsCluster    = "each topic's cluster"
	routeGroupsHome       = "the group's home"
	routeGroupsPieces     = "each cluster that has a piece of the group, merged"
	routeSubscription     = "each cluster that the member's subscription touches, merged"
	routeTransactionsHome = "the transactional ID's home"
	routeResourcesKeepers = "the topic's cluster and its copies, the named broker, or for a group every cluster"
	routeACLKeepers       = "the clusters that keep the resource's ACLs; for operators"
	routeOnlyCluster      = "the view's only cluster; for operators"
	forOperators          = "; for operators"
)

// apis has a row for every key. It drives dispatch, ApiVersions and docs/apis.md.
var apis = map[kmsg.Key]api{
	// Records and metadata.
	kmsg.Produce:              {max: 13, served: byOwnBroker, handle: on((*session).produce), route: routeOwnBroker},
	kmsg.Fetch:                {max: 18, served: byOwnBroker, handle: on((*session).fetch), route: routeOwnBroker},
	kmsg.ListOffsets:          {max: 11, served: byOwnBroker, handle: on((*session).listOffsets), route: routeOwnBroker},
	kmsg.Metadata:             {max: 13, handle: on((*session).metadata), route: routeTopicsCluster},
	kmsg.ApiVersions:          {max: 5, served: byWeaver, handle: on((*session).apiVersions), route: routeLocal},
	kmsg.InitProducerID:       {max: 5, handle: on((*session).initProducerID), route: routeTransactionsHome + "; without one, weaver answers"},
	kmsg.OffsetForLeaderEpoch: {max: 4, served: byOwnBroker, handle: on((*session).offsetForLeaderEpoch), route: routeOwnBroker},
	kmsg.DescribeCluster:      {max: 2, served: byWeaver, handle: on((*session).describeCluster), route: routeLocal},

	// Logins.
	kmsg.SASLHandshake:    {max: 1, served: byWeaver, handle: on((*session).saslHandshake), route: routeLocal},
	kmsg.SASLAuthenticate: {max: 2, served: byWeaver, handle: on((*session).saslAuthenticate), route: routeLocal},

	// Classic groups and offsets.
	kmsg.OffsetCommit:    {max: 10, handle: on((*session).offsetCommit), route: routeTopicsCluster + ", once the member is proven"},
	kmsg.OffsetFetch:     {max: 10, handle: on((*session).offsetFetch), route: routeTopicsCluster},
	kmsg.FindCoordinator: {max: 6, handle: on((*session).findCoordinator), route: "the home of each group or transactional ID"},
	kmsg.JoinGroup:       {max: 9, handle: on((*session).joinGroup), route: routeGroupsHome},
	kmsg.Heartbeat:       {max: 4, handle: on((*session).heartbeat), route: routeGroupsHome},
	kmsg.LeaveGroup:      {max: 5, handle: on((*session).leaveGroup), route: routeGroupsHome},
	kmsg.SyncGroup:       {max: 5, handle: on((*session).syncGroup), route: routeGroupsHome},
	kmsg.DescribeGroups:  {max: 6, handle: on((*session).describeGroups), route: routeGroupsPieces},
	kmsg.ListGroups:      {max: 5, handle: on((*session).listGroups), route: "every cluster of the view; each group is listed by one broker"},
	kmsg.DeleteGroups:    {max: 3, handle: on((*session).deleteGroups), route: routeGroupsPieces},
	kmsg.OffsetDelete:    {max: 0, handle: on((*session).offsetDelete), route: routeTopicsCluster},

	// Groups that the broker assigns.
	kmsg.ConsumerGroupHeartbeat:                {max: 1, handle: on((*session).consumerGroupHeartbeat), route: routeSubscription},
	kmsg.ConsumerGroupDescribe:                 {max: 1, handle: on((*session).consumerGroupDescribe), route: routeGroupsPieces},
	kmsg.ShareGroupHeartbeat:                   {max: 1, handle: on((*session).shareGroupHeartbeat), route: routeSubscription},
	kmsg.ShareGroupDescribe:                    {max: 1, handle: on((*session).shareGroupDescribe), route: routeGroupsPieces},
	kmsg.ShareFetch:                            {max: 2, served: byOwnBroker, handle: on((*session).shareFetch), route: routeOwnBroker},
	kmsg.ShareAcknowledge:                      {max: 2, served: byOwnBroker, handle: on((*session).shareAcknowledge), route: routeOwnBroker},
	kmsg.StreamsGroupHeartbeat:                 {max: 1, handle: on((*session).streamsGroupHeartbeat), route: routeGroupsHome},
	kmsg.StreamsGroupDescribe:                  {max: 1, handle: on((*session).streamsGroupDescribe), route: routeGroupsHome},
	kmsg.DescribeShareGroupOffsets:             {max: 1, handle: on((*session).describeShareGroupOffsets), route: routeTopicsCluster},
	kmsg.AlterShareGroupOffsets:                {max: 0, handle: on((*session).alterShareGroupOffsets), route: routeTopicsCluster},
	kmsg.DeleteShareGroupOffsets:               {max: 0, handle: on((*session).deleteShareGroupOffsets), route: routeTopicsCluster},
	kmsg.StreamsGroupTopologyDescriptionUpdate: {max: 0, handle: on((*session).streamsGroupTopologyDescriptionUpdate), route: routeGroupsHome},

	// Transactions.
	kmsg.AddPartitionsToTxn:   {max: 3, handle: on((*session).addPartitionsToTxn), route: routeTransactionsHome, capped: "later versions are for brokers"},
	kmsg.AddOffsetsToTxn:      {max: 4, handle: on((*session).addOffsetsToTxn), route: routeTransactionsHome},
	kmsg.EndTxn:               {max: 5, handle: on((*session).endTxn), route: routeTransactionsHome},
	kmsg.TxnOffsetCommit:      {max: 6, handle: on((*session).txnOffsetCommit), route: routeTransactionsHome},
	kmsg.DescribeProducers:    {max: 0, served: byOwnBroker, handle: on((*session).describeProducers), route: routeOwnBroker},
	kmsg.DescribeTransactions: {max: 0, handle: on((*session).describeTransactions), route: routeTransactionsHome},
	kmsg.ListTransactions:     {max: 2, served: byOwnBroker, handle: on((*session).listTransactions), route: routeOwnFiltered},

	// Topics.
	kmsg.CreateTopics:            {max: 7, handle: on((*session).createTopics), route: "the clusters that each topic's rule picks"},
	kmsg.DeleteTopics:            {max: 6, handle: on((*session).deleteTopics), route: routeTopicsCluster},
	kmsg.DeleteRecords:           {max: 2, served: byOwnBroker, handle: on((*session).deleteRecords), route: routeOwnBroker},
	kmsg.CreatePartitions:        {max: 3, handle: on((*session).createPartitions), route: routeTopicsCluster},
	kmsg.DescribeTopicPartitions: {max: 0, handle: on((*session).describeTopicPartitions), route: routeTopicsCluster},

	// Configs, brokers and access.
	kmsg.DescribeACLs:               {max: 3, handle: on((*session).describeACLs), route: routeACLKeepers},
	kmsg.CreateACLs:                 {max: 3, handle: on((*session).createACLs), route: routeACLKeepers},
	kmsg.DeleteACLs:                 {max: 3, handle: on((*session).deleteACLs), route: routeACLKeepers},
	kmsg.DescribeConfigs:            {max: 4, handle: on((*session).describeConfigs), route: "the topic's cluster, the named broker, or the group's home"},
	kmsg.AlterConfigs:               {max: 2, handle: on((*session).alterConfigs), route: routeResourcesKeepers},
	kmsg.AlterReplicaLogDirs:        {max: 2, served: byOwnBroker, handle: on((*session).alterReplicaLogDirs), route: routeOwnBroker + forOperators},
	kmsg.DescribeLogDirs:            {max: 5, served: byOwnBroker, handle: on((*session).describeLogDirs), route: routeOwnFiltered},
	kmsg.ElectLeaders:               {max: 2, handle: on((*session).electLeaders), route: routeTopicsCluster + forOperators},
	kmsg.IncrementalAlterConfigs:    {max: 1, handle: on((*session).incrementalAlterConfigs), route: routeResourcesKeepers},
	kmsg.AlterPartitionAssignments:  {max: 1, handle: on((*session).alterPartitionAssignments), route: routeTopicsCluster + forOperators},
	kmsg.ListPartitionReassignments: {max: 0, handle: on((*session).listPartitionReassignments), route: routeTopicsCluster},
	kmsg.DescribeClientQuotas:       {max: 1, handle: on((*session).describeClientQuotas), route: routeOnlyCluster},
	kmsg.AlterClientQuotas:          {max: 1, handle: on((*session).alterClientQuotas), route: routeOnlyCluster},
	kmsg.ListConfigResources:        {max: 1, handle: on((*session).listConfigResources), route: "every cluster of the view, merged and filtered"},

	// Never forwarded.
	kmsg.LeaderAndISR:                 {refuse: betweenBrokers},
	kmsg.StopReplica:                  {refuse: betweenBrokers},
	kmsg.UpdateMetadata:               {refuse: betweenBrokers},
	kmsg.ControlledShutdown:           {refuse: betweenBrokers},
	kmsg.WriteTxnMarkers:              {refuse: "only coordinators send it; abort a hanging transaction directly on its cluster"},
	kmsg.CreateDelegationToken:        {refuse: lendsCredentials},
	kmsg.RenewDelegationToken:         {refuse: lendsCredentials},
	kmsg.ExpireDelegationToken:        {refuse: lendsCredentials},
	kmsg.DescribeDelegationToken:      {refuse: lendsCredentials},
	kmsg.DescribeUserSCRAMCredentials: {refuse: editsBackendUsers},
	kmsg.AlterUserSCRAMCredentials:    {refuse: editsBackendUsers},
	kmsg.Vote:                         {refuse: betweenBrokers},
	kmsg.BeginQuorumEpoch:             {refuse: betweenBrokers},
	kmsg.EndQuorumEpoch:               {refuse: betweenBrokers},
	kmsg.DescribeQuorum:               {refuse: ofTheQuorum},
	kmsg.AlterPartition:               {refuse: betweenBrokers},
	kmsg.UpdateFeatures:               {refuse: ofTheQuorum},
	kmsg.Envelope:                     {refuse: betweenBrokers},
	kmsg.FetchSnapshot:                {refuse: betweenBrokers},
	kmsg.BrokerRegistration:           {refuse: betweenBrokers},
	kmsg.BrokerHeartbeat:              {refuse: betweenBrokers},
	kmsg.UnregisterBroker:             {refuse: ofTheQuorum},
	kmsg.AllocateProducerIDs:          {refuse: betweenBrokers},
	kmsg.ControllerRegistration:       {refuse: betweenBrokers},
	kmsg.GetTelemetrySubscriptions:    {refuse: noTelemetry},
	kmsg.PushTelemetry:                {refuse: noTelemetry},
	kmsg.AssignReplicasToDirs:         {refuse: betweenBrokers},
	kmsg.AddRaftVoter:                 {refuse: ofTheQuorum},
	kmsg.RemoveRaftVoter:              {refuse: ofTheQuorum},
	kmsg.UpdateRaftVoter:              {refuse: betweenBrokers},
	kmsg.InitializeShareGroupState:    {refuse: betweenBrokers},
	kmsg.ReadShareGroupState:          {refuse: betweenBrokers},
	kmsg.WriteShareGroupState:         {refuse: betweenBrokers},
	kmsg.DeleteShareGroupState:        {refuse: betweenBrokers},
	kmsg.ReadShareGroupStateSummary:   {refuse: betweenBrokers},
	kmsg.UnregisterController:         {refuse: ofTheQuorum},
}
