% Gives a map for each quorum queue {Vhost, Name}: where its Raft log stands, and how old its oldest message is by
% its leader's clock. All of it rests on the broker's internals, so whatever has another shape is left out.
fun(Queues, Budget) ->
    Deadline = erlang:monotonic_time(millisecond) + Budget,
    Left = fun() -> max(0, Deadline - erlang:monotonic_time(millisecond)) end,
    Try = fun(Read) -> try Read() catch _:_ -> #{} end end,
    Ask = fun(Leader) ->
        % Only a leader that still has its majority answers this.
        {ok, _, Leader} = ra:consistent_query(Leader, {erlang, is_tuple, []}, Budget div 2),
        {ok, #{leader_id := Leader, current_term := Term, last_applied := Last, machine := Queue}, _} =
            ra:member_overview(Leader),
        #{num_messages := Messages} = Queue,
        Oldest = Try(fun() ->
            #{smallest_raft_index := First, config := #{delivery_limit := Limit}} = Queue,
            true = is_integer(Limit),
            {ok, Arrived} = ra:aux_command(Leader, oldest_entry_timestamp),
            #{limited => true, first => case First of undefined -> 0; _ -> First end, arrived => Arrived}
        end),
        Oldest#{term => Term, last => Last, messages => Messages, now => erlang:system_time(millisecond)}
    end,
    Send = fun({Vhost, Name}) ->
        {ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(Vhost, queue, Name)),
        {_, Node} = Leader = amqqueue:get_pid(Q),
        erpc:send_request(Node, fun() -> Ask(Leader) end)
    end,
    (fun Next([]) -> [];
         Next(Rest) ->
             {These, Later} = lists:split(min(64, length(Rest)), Rest),
             Sent = [Try(fun() -> true = Left() > 0, Send(Queue) end) || Queue <- These],
             [Try(fun() -> erpc:receive_response(Request, Left()) end) || Request <- Sent] ++ Next(Later)
     end)(Queues)
end
